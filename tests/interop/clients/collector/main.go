// Runs OpenTelemetry's Kafka metrics receiver against the brokers in its argument, and prints each scrape as JSON.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/open-telemetry/opentelemetry-collector-contrib/receiver/kafkametricsreceiver"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/receiver/receivertest"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func show(_ context.Context, metrics pmetric.Metrics) error {
	_, err := fmt.Printf("%s\n", must(new(pmetric.JSONMarshaler).MarshalMetrics(metrics)))
	return err
}

func main() {
	enabled := map[string]any{"enabled": true}
	settings := confmap.NewFromStringMap(map[string]any{
		"brokers":             strings.Split(os.Args[1], ","),
		"scrapers":            []string{"brokers", "topics", "consumers"},
		"collection_interval": "1s",
		"metrics": map[string]any{
			"kafka.broker.log_retention_period": enabled,
			"kafka.topic.log_retention_period":  enabled,
			"kafka.topic.min_insync_replicas":   enabled,
		},
	})
	factory, ctx := kafkametricsreceiver.NewFactory(), context.Background()
	config := factory.CreateDefaultConfig()
	must(config, settings.Unmarshal(config))
	next := must(consumer.NewMetrics(show))
	receiver := must(factory.CreateMetrics(ctx, receivertest.NewNopSettings(factory.Type()), config, next))
	must(receiver, receiver.Start(ctx, componenttest.NewNopHost()))
	select {}
}
