package expr

import (
	"bytes"
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"slices"
	"strconv"
	"sync"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
)

var (
	md5Hex  = digest(md5.New)
	sha1Hex = digest(sha1.New)

	sha2Hex = map[int64]kernel{
		0: digest(sha256.New), 224: digest(sha256.New224), 256: digest(sha256.New), 384: digest(sha512.New384), 512: digest(sha512.New),
	}
)

func digest(newHash func() hash.Hash) kernel {
	hashes := sync.Pool{New: func() any { return newHash() }}
	return func(c *cursor) error {
		h := hashes.Get().(hash.Hash)
		h.Reset()
		h.Write(c.bytes(0))
		sum := h.Sum(c.buffer[:0])
		hashes.Put(h)
		c.buffer = hex.AppendEncode(sum, sum)
		return c.putBytes(c.buffer[len(sum):])
	}
}

func sha2(f call) term {
	k := sha2Hex[f.arguments[1].setting(integerType).word(0)]
	if k == nil {
		f.arguments[1].refuse("give 224, 256, 384 or 512")
	}
	return f.apply(stringType, k, f.arguments[0].stringOrBinary())
}

func keyedHash(f call) term {
	key := f.options.HMACKey
	if len(key) == 0 {
		f.refuse("hmac needs a secret key, which only the shape of a pipeline can have; set shape.hmac_key")
	}
	return f.apply(stringType, digest(func() hash.Hash { return hmac.New(sha256.New, key) }), f.arguments[0].stringOrBinary())
}

func hexadecimal(f call) term {
	t := f.arguments[0]
	if scalar.IsNumber(t.typ) {
		return f.apply(stringType, func(c *cursor) error {
			return c.putBytes(bytes.ToUpper(strconv.AppendUint(c.buffer[:0], uint64(c.word(0)), 16)))
		}, t.coerce(longType))
	}
	return f.apply(stringType, func(c *cursor) error {
		return c.putBytes(bytes.ToUpper(hex.AppendEncode(c.buffer[:0], c.bytes(0))))
	}, t.stringOrBinary())
}

// toBase64 breaks its lines as MIME does, since Spark does.
func toBase64(c *cursor) error {
	const bytesPerLine = 57
	text := c.buffer[:0]
	for line := range slices.Chunk(c.bytes(0), bytesPerLine) {
		if len(text) > 0 {
			text = append(text, "\r\n"...)
		}
		text = base64.StdEncoding.AppendEncode(text, line)
	}
	return c.putBuffer(text)
}
