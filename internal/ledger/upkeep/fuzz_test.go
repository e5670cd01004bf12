package upkeep_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"testing"

	"waybill/internal/ledger/upkeep"
)

func FuzzABackupIsRefusedOrRestoresToASoundLedger(f *testing.F) {
	f.Add(`{"waybillBackup":1}
{"kind":"login","key":"crm","bytes":"AP8="}
{"stream":"call_1","event":{"seq":1,"at":"2027-01-02T10:00:00Z","type":"call_received","call":"call_1","body":{"state":"queued"}},"bytes":"e30="}
{"stream":"conv_1","event":{"seq":1,"at":"2027-01-02T10:00:00Z","type":"conversation_created","body":{}}}
{"stream":"conv_1","event":{"seq":2,"at":"2027-01-02T10:00:01Z","type":"message_received","body":{"text":"Hello."}}}
{"stream":"conv_1","event":{"seq":3,"at":"2027-01-02T10:00:02Z","type":"call_received","call":"call_2","body":{"state":"queued"}}}
{"stream":"call_3","event":{"seq":1,"at":"2027-01-02T10:00:03Z","type":"call_received","call":"call_3","body":{"state":"queued"}}}
`)
	zipped := gzip.NewWriter(nil)
	f.Fuzz(func(t *testing.T, lines string) {
		var backup bytes.Buffer
		zipped.Reset(&backup)
		_, err := zipped.Write([]byte(lines))
		if err = errors.Join(err, zipped.Close()); err != nil {
			t.Fatal(err)
		}
		promised, err := upkeep.VerifyBackup(bytes.NewReader(backup.Bytes()))
		if err != nil {
			rig{T: t}.refused(err, "bad-backup")
			return
		}
		r := newRig(t)
		r.must(r.restore(backup.Bytes()))
		found, err := upkeep.Verify(t.Context(), r.Store)
		r.must(err)
		r.equal([]int{found.Conversations, found.Calls}, []int{promised.Conversations, promised.Calls})
	})
}
