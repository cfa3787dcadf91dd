package explain_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir-stream/weir/console/explain"
)

const (
	flink = "org.apache.flink.runtime.checkpoint.CheckpointStatsTracker"
	weir  = "weir.checkpoint.CheckpointStatsTracker"
)

func line(name, scope string, millis int, attributes string) string {
	return fmt.Sprintf(`{"span":%q,"scope":%q,"ms":%d,"attributes":{%s}}`+"\n", name, scope, millis, attributes)
}

func diagnose(t *testing.T, lines string) []explain.Diagnosis {
	t.Helper()
	spans, err := explain.Read(strings.NewReader(lines))
	if err != nil {
		t.Fatal(err)
	}
	return explain.Spans(spans)
}

func TestCauses(t *testing.T) {
	for _, tc := range []struct {
		name, line string
		cause      explain.Cause
		says       string
	}{
		{"a quick checkpoint", line("Checkpoint", flink, 90, `"maxAsyncCheckpointDurationMs":80`), explain.None, "Nothing was slow"},
		{"a late barrier shows again as alignment", line("Checkpoint", flink, 3100, `"maxCheckpointStartDelayMs":2900,"maxAlignmentDurationMs":3000`), explain.Backpressure, "execution.checkpointing"},
		{"Flink's unaligned upload waits for barriers", line("Checkpoint", flink, 2100, `"isUnaligned":"true","maxAlignmentDurationMs":2000,"maxAsyncCheckpointDurationMs":2050`), explain.SkewedAlignment, "unaligned, with 0 B"},
		{"Weir's own blame wins", line("Checkpoint", weir, 3100, `"maxCheckpointStartDelayMs":3000,"maxAlignmentDurationMs":2900,"dominantPhase":"Alignment","slowestSubtask":"join[2]"`), explain.SkewedAlignment, "reached join[2] 2.9 s apart"},
		{"a slow one that failed", line("Checkpoint", flink, 900, `"checkpointStatus":"FAILED","maxCheckpointStartDelayMs":880`), explain.Backpressure, "Error:"},
		{"a failure with no end", line("Checkpoint", flink, -1700000000000, `"checkpointStatus":"FAILED"`), explain.Failed, "failed after 0 ms"},
		{"time that no phase has", line("Checkpoint", flink, 9000, `"maxAsyncCheckpointDurationMs":600`), explain.Unclear, "no one phase"},
		{"subtasks as children", `{"span":"Checkpoint","ms":900,"attributes":{"maxSyncCheckpointDurationMs":800},"children":[{"span":"Checkpoint_Task","children":[` +
			`{"span":"Checkpoint_Subtask","attributes":{"jobVertexId":"v","subtaskId":0,"SyncCheckpointDurationMs":3}},` +
			`{"span":"Checkpoint_Subtask","attributes":{"jobVertexId":"v","subtaskId":1,"SyncCheckpointDurationMs":800}}]}]}`, explain.SlowCapture, "Slowest: v[1]"},
		{"Flink downloads within its set-up", line("JobInitialization", flink, 5000, `"maxInitializeStateDurationMs":4800,"maxDownloadStateDurationMs":4000,"maxRestoreStateDurationMs":300`), explain.SlowDownload, "500 ms"},
		{"Flink copies rows", line("JobInitialization", flink, 9000, `"maxInitializeStateDurationMs":8800,"maxDownloadStateDurationMs":900,"maxRestoreStateDurationMs":7700`), explain.SlowOpen, "parallelism"},
		{"a download behind the running job", line("JobInitialization", weir, 40, `"maxDownloadStateDurationMs":8000,"fullyLocalMs":8020`), explain.SlowDownload, "all state local after 8.0 s"},
		{"a replay that waits for bytes", line("JobInitialization", weir, 3000, `"maxGateRestoreDurationMs":2950,"maxDownloadStateDurationMs":2900,"remoteReadWaitMs":2800`), explain.SlowDownload, "reads waited 2.8 s"},
		{"a replay beside a longer download", line("JobInitialization", weir, 3000, `"maxGateRestoreDurationMs":2950,"maxDownloadStateDurationMs":6000,"remoteReadWaitMs":20`), explain.SlowReplay, "in flight"},
		{"a merge holds nothing up", line("JobInitialization", weir, 30, `"maxRestoreAsyncCompactionDurationMs":60000`), explain.None, "merge behind"},
		{"the end of an attempt", `{"span":"JobFailure","failure":"boom"}`, explain.Failed, "Error:   boom"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if d := diagnose(t, tc.line)[0]; d.Cause != tc.cause || !strings.Contains(d.String(), tc.says) {
				t.Errorf("want %s and %q, got\n%s", tc.cause, tc.says, d)
			}
		})
	}
}

func TestTextStaysTextAndURLsLoseCredentials(t *testing.T) {
	got := diagnose(t, `{"span":"Checkpoint","failure":"put http://ann:secret@host/k?sig=secret\nCause: forged","attributes":{"<job_name>":"\u001b[2J"}}`)[0].String()
	if strings.Contains(got, "secret") || !strings.Contains(got, `of \x1b[2J`) || !strings.Contains(got, `http://host/k\nCause: forged`) {
		t.Error(got)
	}
}

func TestOfManyOnlyTheWorstAndTheLatestAreWritten(t *testing.T) {
	var lines string
	for i, upload := range []int{1, 700, 1, 1, 3000, 1, 900, 1, 1, 1, 1, 1} {
		lines += line("Checkpoint", weir, upload, fmt.Sprintf(`"checkpointId":%d,"maxAsyncCheckpointDurationMs":%d`, i+1, upload))
	}
	var b strings.Builder
	if err := explain.Write(&b, diagnose(t, lines)); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"Checkpoint 5,", "Checkpoint 12,", "2 of 12", "In 12 checkpoints and 0 starts: slow upload (3)."} {
		if !strings.Contains(b.String(), want) {
			t.Errorf("no %q in\n%s", want, &b)
		}
	}
}

func TestRead(t *testing.T) {
	good := line("Checkpoint", weir, 1, "")
	for _, tc := range []struct {
		name, input, refusal string
		spans                int
	}{
		{"other output is passed over", "starting\n\n{\"level\":\"INFO\"}\n[1]\n" + line("parse", "weir.runtime", 0, "") + good, "", 1},
		{"a byte order mark and CRLF", "\ufeff" + strings.ReplaceAll(good+good, "\n", "\r\n"), "", 2},
		{"a last line cut short", good + good[:30], "", 1},
		{"a damaged line before others", good + good[:30] + "\n" + good, "line 2", 0},
		{"a bad attribute", line("Checkpoint", weir, 1, `"a":[]`), "line 1", 0},
		{"no span", "hello\n", "no line is a checkpoint", 0},
		{"an endless line", good + strings.Repeat("x", 17<<20), "line 2 is longer", 0},
	} {
		t.Run(tc.name, func(t *testing.T) {
			spans, err := explain.Read(strings.NewReader(tc.input))
			if len(spans) != tc.spans || (err == nil) != (tc.refusal == "") || err != nil && !strings.Contains(err.Error(), tc.refusal) {
				t.Errorf("got %d spans and error %v", len(spans), err)
			}
		})
	}
}
