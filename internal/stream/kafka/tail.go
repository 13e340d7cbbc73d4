package kafka

import (
	"context"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Tail implements stream.Cluster.
func (r *Runtime) Tail(ctx context.Context, reader, name string, take func(lines string) error) error {
	if strings.HasPrefix(name, r.options.Namespace+".") {
		return fmt.Errorf("the topic %s has the prefix of the cluster's own", name)
	}
	if _, err := offsetsOf(ctx, r.admin.ListEndOffsets, topic{name: name}); err != nil { // a reader would wait for it in silence
		return err
	}
	member, settings := r.enrol("source."+reader, func(*kgo.Client) {}, kgo.ConsumeTopics(name), kgo.FetchMaxBytes(1<<20), kgo.BlockRebalanceOnPoll())
	client, err := kgo.NewClient(settings...)
	if err != nil {
		return err
	}
	defer member.leave(client)
	for err == nil {
		var fetches kgo.Fetches
		if fetches, err = poll(ctx, client); err == nil && fetches.NumRecords() > 0 {
			var lines strings.Builder
			lines.WriteByte('\n') // a text is split at whatever ends its first line, which a stray CR must not decide
			for record := range fetches.RecordsAll() {
				lines.Write(record.Value)
				lines.WriteByte('\n')
			}
			if err = take(lines.String()); err == nil {
				soon, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTime)
				err = client.CommitUncommittedOffsets(soon)
				cancel()
			}
		}
		client.AllowRebalance()
	}
	return err
}
