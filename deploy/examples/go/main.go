// Billing writes an invoice for each order, at least once. With -flawed it gives up on a write at the first error.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	flawed := flag.Bool("flawed", false, "give up on a write at the first error")
	flag.Parse()
	options := []kgo.Opt{
		kgo.SeedBrokers(strings.Split(os.Getenv("KAFKA_BOOTSTRAP_SERVERS"), ",")...),
		kgo.ConsumerGroup("billing"),
		kgo.ConsumeTopics("orders"),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.DisableAutoCommit(),
		kgo.DefaultProduceTopic("invoices"),
	}
	if *flawed {
		options = append(options, kgo.DisableIdempotentWrite(), kgo.RecordRetries(0))
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()

	for ctx.Err() == nil {
		fetches := client.PollFetches(ctx)
		fetches.EachError(func(_ string, _ int32, err error) { log.Print("fetch: ", err) })
		orders := fetches.Records()
		invoices := make([]*kgo.Record, len(orders))
		for i, order := range orders {
			invoices[i] = &kgo.Record{Key: order.Key, Value: order.Value}
		}
		if err := client.ProduceSync(ctx, invoices...).FirstErr(); err != nil {
			log.Print("write: ", err)
			if !*flawed {
				// The client retries for ever, so only SIGTERM leads here. The orders stay uncommitted.
				return
			}
		}
		if err := client.CommitRecords(ctx, orders...); err != nil {
			log.Print("the commit failed, so these orders may come again: ", err)
		}
	}
}
