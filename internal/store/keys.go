package store

import (
	"errors"
	"regexp"
)

var (
	// withKeys matches a URL with a user, or with a password, which may have a slash in it.
	withKeys = regexp.MustCompile(`^\w+://[^/]*(@|:.*@)`)
	// withContainer matches one in which that place holds a container of Azure.
	withContainer = regexp.MustCompile(`^(az|abfss?|wasbs)://[^/:@]+@[^/:@]+(/|$)`)
	// withSignature matches a SAS URL.
	withSignature = regexp.MustCompile(`^\w+:/.*[?&]sig=`)
)

// CheckNoKeys refuses a location with credentials in it. Locations are logged, and stored in the table.
func CheckNoKeys(location string) error {
	switch {
	case withSignature.MatchString(location):
		return errors.New("a table's location cannot hold a SAS token; write az://container/prefix, and set azure.sas_token")
	case withKeys.MatchString(location) && !withContainer.MatchString(location):
		return errors.New("a table's location cannot hold credentials; set them under s3, azure or gcs")
	default:
		return nil
	}
}
