// Run with `go test`.
package example

import (
	"testing"

	"example.com/tercet.git/deploy/testkit/go/tercettest"
	"github.com/twmb/franz-go/pkg/kgo"
)

func placeOrders(t *testing.T, brokers []string) {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.DefaultProduceTopic("orders"))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if err := client.ProduceSync(t.Context(), kgo.StringRecord("tea"), kgo.StringRecord("cake")).FirstErr(); err != nil {
		t.Fatal(err)
	}
}

func TestOrdersSurviveAStalledFollower(t *testing.T) {
	tercet := tercettest.Start(t)
	tercet.CreateTopic(tercettest.Topic{Name: "orders"})
	tercet.Stall("follower:orders-0").During(func(stall *tercettest.Fault) {
		placeOrders(t, tercet.Addresses)
		tercet.WaitISRWithout("orders-0", stall.Broker())
	})
	tercet.WaitHealthy()
	tercet.WaitHighWatermark("orders-0", 2)
	tercet.Check()
}
