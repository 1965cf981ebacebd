package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"log"
	"os"
	"strings"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

var (
	mechanism = os.Getenv("KAFKA_SASL_MECHANISM")
	user      = os.Getenv("KAFKA_SASL_USERNAME")
	password  = os.Getenv("KAFKA_SASL_PASSWORD")
	token     = os.Getenv("BEARER_TOKEN")
)

// It is nil without TLS.
func tlsConfig() *tls.Config {
	if !strings.HasSuffix(os.Getenv("KAFKA_SECURITY_PROTOCOL"), "SSL") {
		return nil
	}
	config := &tls.Config{}
	if authority, err := os.ReadFile(os.Getenv("KAFKA_SSL_CA_LOCATION")); err == nil {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM(authority)
	}
	if path := os.Getenv("KAFKA_SSL_CERTIFICATE_LOCATION"); path != "" {
		pair, err := tls.LoadX509KeyPair(path, os.Getenv("KAFKA_SSL_KEY_LOCATION"))
		if err != nil {
			log.Fatal(err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config
}

func franzLogin() sasl.Mechanism {
	return map[string]sasl.Mechanism{
		"PLAIN":         plain.Auth{User: user, Pass: password}.AsMechanism(),
		"SCRAM-SHA-256": scram.Auth{User: user, Pass: password}.AsSha256Mechanism(),
		"SCRAM-SHA-512": scram.Auth{User: user, Pass: password}.AsSha512Mechanism(),
		"OAUTHBEARER":   oauth.Auth{Token: token}.AsMechanism(),
	}[mechanism]
}

// Sarama frames SCRAM and leaves its arithmetic to the application, which here borrows franz-go's.
type saramaLogin struct {
	session sasl.Session
	first   []byte
	done    bool
}

func (l *saramaLogin) Begin(string, string, string) (err error) {
	l.session, l.first, err = franzLogin().Authenticate(context.Background(), "")
	return err
}

func (l *saramaLogin) Step(challenge string) (string, error) {
	if challenge == "" {
		return string(l.first), nil
	}
	done, response, err := l.session.Challenge([]byte(challenge))
	l.done = done
	return string(response), err
}

func (l *saramaLogin) Done() bool {
	return l.done
}

func (l *saramaLogin) Token() (*sarama.AccessToken, error) {
	return &sarama.AccessToken{Token: token}, nil
}

func secureSarama(config *sarama.Config) {
	config.Net.TLS.Config = tlsConfig()
	config.Net.TLS.Enable = config.Net.TLS.Config != nil
	login := &config.Net.SASL
	login.Enable, login.Mechanism = mechanism != "", sarama.SASLMechanism(mechanism)
	login.User, login.Password, login.TokenProvider = user, password, &saramaLogin{}
	login.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return &saramaLogin{} }
}
