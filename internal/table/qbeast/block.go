package qbeast

import (
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
)

// Placement is a file's place in the index.
type Placement struct {
	Revision int64
	Blocks   []Block
}

// AsTags returns the tags of the file's add action. A staged file has none.
func (p Placement) AsTags() map[string]string {
	if p.Revision == Staging {
		return nil
	}
	blocks, _ := json.Marshal(p.Blocks) // Numbers and strings always encode.
	return map[string]string{"revision": strconv.FormatInt(p.Revision, 10), "blocks": string(blocks)}
}

// Tags looks up those of a file.
type Tags func(name string) (value string, found bool)

func (t Tags) get(name string) string {
	value, _ := t(name)
	return value
}

// HasOldTags reports whether a file's tags are from before qbeast-spark 0.6.0, when a file was one block.
func HasOldTags(tags Tags) bool {
	if _, hasCube := tags("cube"); !hasCube {
		return false
	}
	_, hasBlocks := tags("blocks")
	return !hasBlocks
}

// Retag returns tags with the placement replaced, in today's form.
func (p Placement) Retag(tags map[string]string) map[string]string {
	tags = maps.Clone(tags)
	for _, old := range []string{"cube", "minWeight", "maxWeight", "elementCount", "state"} {
		delete(tags, old)
	}
	maps.Copy(tags, p.AsTags())
	return tags
}

// ParseTags reads the tags of an add action. A file that names no revision is staged.
func ParseTags(tags Tags) (p Placement, err error) {
	revision := tags.get("revision")
	if revision == "" {
		return p, nil
	}
	p.Revision, err = strconv.ParseInt(revision, 10, 64)
	if err != nil || p.Revision == Staging {
		return p, err
	}
	text := tags.get("blocks")
	if HasOldTags(tags) {
		text = fmt.Sprintf(`[{"cubeId":%q,"minWeight":%s,"maxWeight":%s,"elementCount":%s}]`,
			tags.get("cube"), tags.get("minWeight"), tags.get("maxWeight"), tags.get("elementCount"))
	}
	if p.Blocks, err = parseBlocks(text); err != nil {
		return p, fmt.Errorf("its blocks cannot be read: %w", err)
	}
	return p, nil
}
