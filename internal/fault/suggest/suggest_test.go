package suggest

import "testing"

func TestNearest(t *testing.T) {
	known := []string{"prices", "price", "user_id", "index.cube_size"}
	for typed, want := range map[string]string{
		"prize": `; did you mean "price"?`, "USERID": `; did you mean "user_id"?`, "cube_size": `; did you mean "index.cube_size"?`, "brand": "",
	} {
		if got := Nearest(typed, known); got != want {
			t.Errorf("%s: got %q, want %q", typed, got, want)
		}
	}
}
