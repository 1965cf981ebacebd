package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"

	"github.com/IBM/sarama"
)

type saramaClient struct {
	bootstrap []string
	producers map[string]sarama.SyncProducer
}

func newSarama(bootstrap []string) *saramaClient {
	return &saramaClient{bootstrap, map[string]sarama.SyncProducer{}}
}

func (s *saramaClient) config() *sarama.Config {
	config := sarama.NewConfig()
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Return.Successes = true
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	secureSarama(config)
	return config
}

func (s *saramaClient) create(topic string) error {
	admin, err := sarama.NewClusterAdmin(s.bootstrap, s.config())
	if err != nil {
		return err
	}
	defer admin.Close()
	return admin.CreateTopic(topic, &sarama.TopicDetail{NumPartitions: 3, ReplicationFactor: 3}, false)
}

func (s *saramaClient) produce(topic, codec string, words []string) error {
	if s.producers[codec] == nil {
		config := s.config()
		if err := config.Producer.Compression.UnmarshalText([]byte(codec)); err != nil {
			return err
		}
		producer, err := sarama.NewSyncProducer(s.bootstrap, config)
		if err != nil {
			return err
		}
		s.producers[codec] = producer
	}
	var messages []*sarama.ProducerMessage
	for _, word := range words {
		text := sarama.StringEncoder(word)
		messages = append(messages, &sarama.ProducerMessage{Topic: topic, Key: text, Value: text})
	}
	var failures sarama.ProducerErrors
	if err := s.producers[codec].SendMessages(messages); err != nil && !errors.As(err, &failures) {
		return err
	}
	failed := map[*sarama.ProducerMessage]error{}
	for _, failure := range failures {
		failed[failure.Msg] = failure.Err
	}
	for i, message := range messages {
		report(words[i], failed[message])
	}
	return nil
}

func (s *saramaClient) consume(ctx context.Context, topic, group string) error {
	consumer, err := sarama.NewConsumerGroup(s.bootstrap, group, s.config())
	if err != nil {
		return err
	}
	// Consume returns at each rebalance, and when it runs out of retries.
	for ctx.Err() == nil {
		if err := consumer.Consume(ctx, []string{topic}, printer{topic}); err != nil {
			log.Print(err)
		}
	}
	return consumer.Close()
}

func (s *saramaClient) copy(from, to, group string) error {
	config := s.config()
	config.Producer.Transaction.ID, config.Producer.Idempotent, config.Net.MaxOpenRequests = group, true, 1
	config.Consumer.IsolationLevel, config.Consumer.Offsets.AutoCommit.Enable = sarama.ReadCommitted, false
	producer, err := sarama.NewSyncProducer(s.bootstrap, config)
	if err != nil {
		return err
	}
	consumer, err := sarama.NewConsumerGroup(s.bootstrap, group, config)
	if err != nil {
		return err
	}
	// A rebalance ends the driver, so that the offsets are read again only after the producer is fenced.
	err = consumer.Consume(context.Background(), []string{from}, &copier{to: to, group: group, producer: producer})
	return errors.Join(errors.New("the session has ended"), err)
}

type copier struct {
	to, group string
	producer  sarama.SyncProducer
	// The partitions share one producer, which has one transaction at a time.
	turn sync.Mutex
}

func (*copier) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (*copier) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (c *copier) ConsumeClaim(_ sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		messages := []*sarama.ConsumerMessage{message}
		for len(claim.Messages()) > 0 {
			messages = append(messages, <-claim.Messages())
		}
		if err := c.transact(messages); err != nil {
			log.Fatal(err)
		}
		fmt.Println("copied", len(messages))
	}
	return nil
}

func (c *copier) transact(messages []*sarama.ConsumerMessage) error {
	c.turn.Lock()
	defer c.turn.Unlock()
	var copies []*sarama.ProducerMessage
	for _, it := range messages {
		key, value := sarama.ByteEncoder(it.Key), sarama.ByteEncoder(it.Value)
		copies = append(copies, &sarama.ProducerMessage{Topic: c.to, Key: key, Value: value})
	}
	if err := c.producer.BeginTxn(); err != nil {
		return err
	}
	if err := c.producer.SendMessages(copies); err != nil {
		return err
	}
	if err := c.producer.AddMessageToTxn(messages[len(messages)-1], c.group, nil); err != nil {
		return err
	}
	return c.producer.CommitTxn()
}

type printer struct{ topic string }

func (p printer) Setup(session sarama.ConsumerGroupSession) error {
	reportOwned(session.Claims()[p.topic])
	return nil
}

func (printer) Cleanup(sarama.ConsumerGroupSession) error {
	reportOwned(nil)
	return nil
}

func (printer) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		fmt.Println("record", string(message.Value))
		session.MarkMessage(message, "")
	}
	return nil
}
