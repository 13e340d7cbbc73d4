package wal

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func replay(dir string, from int64) (*Log, string, error) {
	log, err := Open(vfs.Default, dir)
	if err != nil {
		return nil, "", err
	}
	var records []string
	err = log.Replay(from, func(number int64, payload []byte) error {
		records = append(records, fmt.Sprint(number, string(payload)))
		return nil
	})
	return log, strings.Join(records, " "), err
}

// write opens the log and makes an Append of each group's letters.
func write(t *testing.T, dir string, groups ...string) *Log {
	t.Helper()
	log, _, err := replay(dir, 1)
	for _, group := range groups {
		var payloads [][]byte
		for _, letter := range []byte(group) {
			payloads = append(payloads, []byte{letter})
		}
		if err == nil {
			_, err = log.Append(payloads)
		}
	}
	if err != nil || log.Close() != nil {
		t.Fatal(err)
	}
	return log
}

func TestATornWriteEndsTheLogAndOtherDamageIsAnError(t *testing.T) {
	const frameBytes = headerBytes + 1
	for at := range 4 * frameBytes {
		dir := t.TempDir()
		path := write(t, dir, "a", "b", "cd").path(1)
		data, _ := os.ReadFile(path)
		data[at] ^= 0x10
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, got, err := replay(dir, 1); at < 2*frameBytes {
			if err == nil || !strings.Contains(err.Error(), "is damaged at record") {
				t.Fatalf("byte %d: read %q, %v", at, got, err)
			}
			continue
		}
		// What follows a torn record never comes back, even if it is whole.
		write(t, dir, "x")
		want := []string{"1a 2b 3x", "1a 2b 3c 4x"}[at/frameBytes-2]
		if _, got, err := replay(dir, 1); got != want || err != nil {
			t.Fatalf("byte %d: read %q, %v", at, got, err)
		}
	}
}

func TestTrimKeepsWhatIsStillNeededAndAGapIsAnError(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "ab")
	write(t, dir, "cd")
	if err := write(t, dir, "e").Trim(4); err != nil {
		t.Fatal(err)
	}
	if _, got, err := replay(dir, 4); got != "4d 5e" || err != nil {
		t.Errorf("read %q, %v", got, err)
	}
	if _, got, err := replay(dir, 2); err == nil || !strings.Contains(err.Error(), "records 2 to 2") {
		t.Errorf("read %q, %v", got, err)
	}
}
