package envelope

import (
	"encoding/json"
	"io"
)

// WriteLines prints one JSON value a line. It is for listings, which are short and are no events.
func WriteLines[Row any](w io.Writer, rows ...Row) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	for _, row := range rows {
		if err := encoder.Encode(row); err != nil {
			return err
		}
	}
	return nil
}
