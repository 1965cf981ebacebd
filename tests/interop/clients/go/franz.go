package main

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

var franzCodecs = map[string]kgo.CompressionCodec{
	"none":   kgo.NoCompression(),
	"gzip":   kgo.GzipCompression(),
	"snappy": kgo.SnappyCompression(),
	"lz4":    kgo.Lz4Compression(),
	"zstd":   kgo.ZstdCompression(),
}

type franz struct {
	common    []kgo.Opt
	member    []kgo.Opt
	producers map[string]*kgo.Client
}

func newFranz(bootstrap []string, option string) *franz {
	common := []kgo.Opt{kgo.SeedBrokers(bootstrap...)}
	var member []kgo.Opt
	if option == "kip-848" {
		member = append(member, kgo.ServerSideBalancer())
	}
	if config := tlsConfig(); config != nil {
		common = append(common, kgo.DialTLSConfig(config))
	}
	if mechanism != "" {
		common = append(common, kgo.SASL(franzLogin()))
	}
	return &franz{common, member, map[string]*kgo.Client{}}
}

func (f *franz) connect(more ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(slices.Concat(f.common, more)...)
	if err != nil {
		log.Fatal(err)
	}
	return client
}

func (f *franz) create(topic string) error {
	admin := kadm.NewClient(f.connect())
	defer admin.Close()
	_, err := admin.CreateTopic(context.Background(), 3, 3, nil, topic)
	return err
}

func (f *franz) produce(topic, codec string, words []string) error {
	if f.producers[codec] == nil {
		f.producers[codec] = f.connect(kgo.ProducerBatchCompression(franzCodecs[codec]))
	}
	var records []*kgo.Record
	for _, word := range words {
		records = append(records, &kgo.Record{Topic: topic, Key: []byte(word), Value: []byte(word)})
	}
	for _, result := range f.producers[codec].ProduceSync(context.Background(), records...) {
		report(string(result.Record.Value), result.Err)
	}
	return nil
}

func (f *franz) consume(ctx context.Context, topic, group string) error {
	var owned []int32
	gain := func(_ context.Context, _ *kgo.Client, gained map[string][]int32) {
		owned = append(owned, gained[topic]...)
		reportOwned(owned)
	}
	lose := func(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
		owned = slices.DeleteFunc(owned, func(it int32) bool { return slices.Contains(lost[topic], it) })
		reportOwned(owned)
	}
	// A callback for revocation replaces the default one, which commits.
	revoke := func(ctx context.Context, client *kgo.Client, revoked map[string][]int32) {
		if err := client.CommitUncommittedOffsets(context.WithoutCancel(ctx)); err != nil {
			log.Print(err)
		}
		lose(ctx, client, revoked)
	}
	client := f.connect(append(f.member, kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic),
		kgo.OnPartitionsAssigned(gain), kgo.OnPartitionsRevoked(revoke), kgo.OnPartitionsLost(lose))...)
	defer client.Close()
	for ctx.Err() == nil {
		fetches := client.PollFetches(ctx)
		fetches.EachError(func(_ string, _ int32, err error) { log.Print(err) })
		fetches.EachRecord(func(record *kgo.Record) { fmt.Println("record", string(record.Value)) })
	}
	return nil
}

func (f *franz) copy(from, to, group string) error {
	ctx := context.Background()
	session, err := kgo.NewGroupTransactSession(slices.Concat(f.common, []kgo.Opt{
		kgo.TransactionalID(group), kgo.ConsumerGroup(group), kgo.ConsumeTopics(from),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
	})...)
	if err != nil {
		return err
	}
	// This fences an earlier instance, whose open transaction would keep the group's offsets unstable.
	if _, _, err := session.Client().ProducerID(ctx); err != nil {
		return err
	}
	for {
		var copies []*kgo.Record
		for _, record := range session.PollFetches(ctx).Records() {
			copies = append(copies, &kgo.Record{Topic: to, Key: record.Key, Value: record.Value})
		}
		if err := session.Begin(); err != nil {
			return err
		}
		written := session.ProduceSync(ctx, copies...).FirstErr() == nil
		committed, err := session.End(ctx, kgo.TransactionEndTry(written))
		if err != nil {
			return err
		}
		if committed {
			fmt.Println("copied", len(copies))
		}
	}
}
