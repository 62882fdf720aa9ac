// Package awsauth finds AWS credentials the way that AWS's own tools do, for S3, MSK and Glue alike.
package awsauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/smithy-go/logging"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
)

// ErrNone means that nothing names any credentials, and the machine has no role either.
var ErrNone = errors.New("found no AWS credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or AWS_PROFILE, or give the pod, task or machine a role")

const (
	// globalRegion lets STS be asked when no region is known.
	globalRegion = "aws-global"
	// Credentials are renewed this long before they expire, so that they outlast a slow upload.
	renewalMargin = 5 * time.Minute
	// exchangeTimeout bounds a request for credentials, which the SDK detaches from its caller's context.
	exchangeTimeout = 15 * time.Second
)

// Settings are what the config says about AWS. All may be empty.
type Settings struct {
	Region string
	// With a key, no file is read and no server is asked.
	AccessKeyID, SecretAccessKey, SessionToken string
}

// Chain is an [aws.CredentialsProvider] that keeps credentials until they are about to expire.
// Its errors name their source, and are permanent unless that was out of reach.
type Chain struct {
	settings Settings

	mu     sync.Mutex
	loaded *aws.Config
}

// New reads no file and makes no request yet.
func New(settings Settings) *Chain { return &Chain{settings: settings} }

// Config returns the settings of a client of any AWS service. The region is empty if neither the settings nor the profile name one.
func (c *Chain) Config(ctx context.Context) (aws.Config, error) {
	loaded, err := c.load(ctx)
	if loaded.Region == globalRegion {
		loaded.Region = ""
	}
	loaded.Credentials = c
	return loaded, err
}

// Retrieve implements [aws.CredentialsProvider].
func (c *Chain) Retrieve(ctx context.Context) (aws.Credentials, error) {
	loaded, err := c.load(ctx)
	if err != nil {
		return aws.Credentials{}, err
	}
	keys, err := loaded.Credentials.Retrieve(ctx)
	if err != nil {
		return aws.Credentials{}, cmp.Or(ctx.Err(), explain(loaded.Credentials, err))
	}
	return keys, nil
}

// load keeps no failure, since somebody may mend the profile.
func (c *Chain) load(ctx context.Context) (aws.Config, error) {
	s := c.settings
	if (s.AccessKeyID == "") != (s.SecretAccessKey == "") {
		return aws.Config{}, fault.Usagef("s3.access_key_id and s3.secret_access_key go together")
	} else if s.AccessKeyID != "" {
		return aws.Config{Region: s.Region, Credentials: credentials.NewStaticCredentialsProvider(s.AccessKeyID, s.SecretAccessKey, s.SessionToken)}, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.loaded == nil {
		loaded, err := config.LoadDefaultConfig(ctx,
			config.WithRegion(s.Region), config.WithDefaultRegion(globalRegion), config.WithLogger(logging.Nop{}),
			config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(exchangeTimeout)),
			config.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewalMargin }))
		if err != nil {
			return aws.Config{}, fault.Permanent(fmt.Errorf("cannot use AWS's settings; check AWS_PROFILE, ~/.aws/config and the other AWS_ variables: %w", err))
		}
		c.loaded = &loaded
	}
	return *c.loaded, nil
}

// source is a step of the chain, and what to do when it fails.
type source struct {
	kinds        []aws.CredentialSource
	name, advice string
}

var sources = []source{
	{
		[]aws.CredentialSource{aws.CredentialSourceProfileSSO, aws.CredentialSourceSSO, aws.CredentialSourceSSOLegacy},
		"the profile's SSO login", "run 'aws sso login'",
	},
	{[]aws.CredentialSource{aws.CredentialSourceLogin}, "the profile's login", "run 'aws login'"},
	{[]aws.CredentialSource{aws.CredentialSourceProcess}, "the profile's credential_process", "run that command to see why"},
	{
		[]aws.CredentialSource{aws.CredentialSourceEnvVarsSTSWebIDToken, aws.CredentialSourceProfileSTSWebIDToken},
		"the web identity", "check AWS_ROLE_ARN, and that the role's trust policy names this service account",
	},
	{
		[]aws.CredentialSource{aws.CredentialSourceProfileSourceProfile, aws.CredentialSourceProfileNamedProvider},
		"the profile's role_arn", "check that the role's trust policy lets the source's identity call sts:AssumeRole",
	},
	{[]aws.CredentialSource{aws.CredentialSourceHTTP}, "the container's role", "check the task's role, or the pod's identity association"},
}

func explain(provider aws.CredentialsProvider, err error) error {
	var steps []aws.CredentialSource
	if chain, ok := provider.(aws.CredentialProviderSource); ok {
		steps = chain.ProviderSources()
	}
	if slices.Equal(steps, []aws.CredentialSource{aws.CredentialSourceIMDS}) {
		return fault.Permanent(fmt.Errorf("%w (%w)", ErrNone, err))
	}
	// The SDK's message quotes what the process printed, keys and all.
	if errors.As(err, new(*json.SyntaxError)) || errors.As(err, new(*json.UnmarshalTypeError)) || errors.As(err, new(*time.ParseError)) {
		err = errors.New("its answer is not the JSON that AWS documents")
	}
	from := source{name: "the profile", advice: "check ~/.aws/config"}
	if i := slices.IndexFunc(sources, func(s source) bool {
		return slices.ContainsFunc(s.kinds, func(kind aws.CredentialSource) bool { return slices.Contains(steps, kind) })
	}); i >= 0 {
		from = sources[i]
	}
	if isOutage(err) {
		return fmt.Errorf("cannot get AWS credentials from %s: %w", from.name, err)
	}
	return fault.Permanent(fmt.Errorf("cannot get AWS credentials from %s; %s: %w", from.name, from.advice, err))
}

func isOutage(err error) bool {
	var answer interface{ HTTPStatusCode() int }
	return errors.As(err, new(*retry.MaxAttemptsError)) || errors.As(err, new(*net.OpError)) || errors.Is(err, context.DeadlineExceeded) ||
		errors.As(err, &answer) && (answer.HTTPStatusCode() >= http.StatusInternalServerError || answer.HTTPStatusCode() == http.StatusTooManyRequests)
}
