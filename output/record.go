package output

import (
	"encoding/json"
	"io"

	"gostack/stack"
)

// Record writes one line of a profile in JSON Lines.
func Record(w io.Writer, r *stack.Record) error {
	if r.Profile != nil && r.Profile.Incident != nil {
		return incidentHeader(w, r)
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return write(w, append(harden(data), '\n'))
}
