package replay

import (
	"bytes"
	"context"
	"reflect"
	"testing"

	"gostack/internal/source"
)

func TestARecordingHoldsOnlyWhatWasReadAndSurvivesSaving(t *testing.T) {
	original := Fake()
	original.AddThread(7, "main", FakeCode+1, FakeCode+2)
	original.Write(0x500ffe, []byte("across"))
	original.Write(0x900000, []byte("unread"))

	image, recording := Record(original.Image())
	if _, err := image.Mappings(); err != nil {
		t.Fatal(err)
	}
	image.ReadAt(make([]byte, 6), 0x500ffe)
	plan := &source.Plan{Visit: func(*source.Thread) bool { return false }}
	if err := image.Threads.Capture(context.Background(), plan); err != nil {
		t.Fatal(err)
	}

	var file bytes.Buffer
	if err := recording.Save(&file); err != nil {
		t.Fatal(err)
	}
	loaded, err := Load(&file)
	if err != nil {
		t.Fatal(err)
	}
	text := make([]byte, 6)
	if n := loaded.ReadAt(text, 0x500ffe); string(text[:n]) != "across" {
		t.Errorf("what was read is now %q", text[:n])
	}
	if n := loaded.ReadAt(text, 0x900000); n != 0 {
		t.Errorf("%d bytes that were never read are in the recording", n)
	}
	want := original.Threads[0]
	want.InnerID = 7
	if !reflect.DeepEqual(loaded.Threads, []Thread{want}) {
		t.Errorf("the threads are %+v, want %+v", loaded.Threads, want)
	}
	stackPage := original.Mappings[1].Start
	if !bytes.Equal(loaded.Pages[stackPage], original.Pages[stackPage]) {
		t.Error("the stack was not recorded")
	}
}

func TestDamageHitsWhatWasReadAndSparesTheOriginal(t *testing.T) {
	original := Fake()
	original.Write(0x5000, []byte("12345678abcdefgh"))
	original.Reads = []source.Span{{Start: 0x5008, End: 0x5010}}
	edit := append([]byte{9, 9, 9, 9, 3, 0, 0}, "ABCDEFGH"...)

	damaged := original.Damaged(edit)
	for recording, want := range map[*Recording]string{damaged: "12345678ABCDEFGH", original: "12345678abcdefgh"} {
		if got := recording.Pages[0x5000][:16]; string(got) != want {
			t.Errorf("memory has %q, want %q", got, want)
		}
	}
}
