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

// HasOldTags reports whether a file's tags are from before qbeast-spark 0.6.0, when a file was one block.
func HasOldTags(tags map[string]string) bool {
	_, hasBlocks := tags["blocks"]
	_, hasCube := tags["cube"]
	return hasCube && !hasBlocks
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
func ParseTags(tags map[string]string) (p Placement, err error) {
	if tags["revision"] == "" {
		return p, nil
	}
	p.Revision, err = strconv.ParseInt(tags["revision"], 10, 64)
	if err != nil || p.Revision == Staging {
		return p, err
	}
	text := tags["blocks"]
	if HasOldTags(tags) {
		text = fmt.Sprintf(`[{"cubeId":%q,"minWeight":%s,"maxWeight":%s,"elementCount":%s}]`,
			tags["cube"], tags["minWeight"], tags["maxWeight"], tags["elementCount"])
	}
	if err := json.Unmarshal([]byte(text), &p.Blocks); err != nil {
		return p, fmt.Errorf("its blocks cannot be read: %w", err)
	}
	return p, nil
}
