package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/IBM/sarama"
)

type saramaClient struct {
	bootstrap []string
	option    string
	producers map[string]sarama.SyncProducer
}

func newSarama(bootstrap []string, option string) *saramaClient {
	return &saramaClient{bootstrap, option, map[string]sarama.SyncProducer{}}
}

func (s *saramaClient) config() *sarama.Config {
	config := sarama.NewConfig()
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Return.Successes = true
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Net.TLS.Enable = s.option == "tls"
	if s.option == "sasl" {
		config.Net.SASL.Enable, config.Net.SASL.User, config.Net.SASL.Password = true, "user", "password"
	}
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

func (s *saramaClient) transact() error {
	config := s.config()
	config.Producer.Transaction.ID, config.Producer.Idempotent, config.Net.MaxOpenRequests = "payments", true, 1
	_, err := sarama.NewSyncProducer(s.bootstrap, config)
	return err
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
