//! What cures a finding, in the words of the client library that was seen.

use super::{Exchange, History, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Library {
    Java,
    /// Also the Python, Go, .NET, Node and Rust clients that are built on it.
    Librdkafka,
    KafkaPython,
    Aiokafka,
    FranzGo,
    Sarama,
    KafkaJs,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cure {
    AcksAll,
    MoreReplicas,
    Retries,
    Idempotence,
    LeaveRetriesToClient,
    ResetToEarliest,
    CommitAfterTheWork,
    AcknowledgeAfterTheWork,
    BearRedelivery,
    RewindAfterAbort,
    Transactions,
    RetryTheCommitItself,
    SurviveFailedCommit,
    SurvivePassingErrors,
    KeepTheKey,
    AnswerEachRecord,
    ReadTheOutput,
    MorePatience,
    ReadTheCheck,
    /// Cure that finding first.
    Other(Kind),
}

impl Library {
    /// That of the connection which sent `exchange`, or else the first that is known.
    pub fn of(history: &History, exchange: Option<&Exchange>) -> Self {
        let on_its_connection =
            history.exchanges.iter().filter(|it| exchange.is_some_and(|own| own.connection == it.connection));
        let names = on_its_connection.chain(&history.exchanges).filter_map(|it| it.request.library.as_deref());
        // Some libraries give no name, but have it in their default client id.
        let client_ids = exchange.into_iter().chain(history.exchanges.first()).map(|it| &*it.request.client_id);
        names.chain(client_ids).find_map(Self::named).unwrap_or(Self::Unknown)
    }

    fn named(name: &str) -> Option<Self> {
        let known = [
            ("apache-kafka-java", Self::Java),
            ("rdkafka", Self::Librdkafka),
            ("confluent-kafka", Self::Librdkafka),
            ("kafka-python", Self::KafkaPython),
            ("aiokafka", Self::Aiokafka),
            ("kgo", Self::FranzGo),
            ("sarama", Self::Sarama),
            ("kafkajs", Self::KafkaJs),
        ];
        known.into_iter().find(|(part, _)| name.to_lowercase().contains(part)).map(|(_, library)| library)
    }
}

impl Cure {
    pub fn in_words_of(self, library: Library) -> String {
        let general = match self {
            Self::AcksAll => "Wait for every in-sync replica",
            Self::MoreReplicas => {
                "Give the topic three replicas and min.insync.replicas=2, and leave unclean.leader.election.enable off"
            }
            Self::Retries => "Let the client retry until its delivery timeout, and act on each write that still fails",
            Self::Idempotence => "Turn idempotence on, so that the broker knows a retry and keeps the order",
            Self::LeaveRetriesToClient => {
                "Idempotence covers only the client's own retries. Give it a long delivery timeout, and do not send again \
                 a record whose fate is unknown"
            }
            Self::ResetToEarliest => "With no valid offset, start from the earliest record and not the latest",
            Self::CommitAfterTheWork => "Commit a record's offset only once its output is acknowledged",
            Self::AcknowledgeAfterTheWork => {
                "Accept a record only once its output is acknowledged. The next poll accepts all that the last one \
                 returned, unless share.acknowledgement.mode is explicit"
            }
            Self::BearRedelivery => {
                "A share group delivers at least once, and cannot acknowledge in a transaction. Make the work safe to \
                 repeat, or read in a consumer group"
            }
            Self::RewindAfterAbort => {
                "When a transaction fails, abort it, move the consumer back to the committed offsets, and go on"
            }
            Self::Transactions => "Write the output and commit the input's offsets in one transaction",
            Self::RetryTheCommitItself => {
                "If a commit gets no answer, ask for it again, and do not write its records again. Send each batch's \
                 offsets with the consumer's group metadata, and abort if that fails"
            }
            Self::SurviveFailedCommit => {
                "A commit fails when the group rebalances. Go on polling, and the records come again, here or to another member"
            }
            Self::SurvivePassingErrors => {
                "The client recovers from this by itself. Log the error and go on, unless it is fatal"
            }
            Self::KeepTheKey => {
                "No key came out at all. Each output must have its input's key, as its own key or in its value or a header. \
                 If the program cannot parse the input, give --feed-file"
            }
            Self::AnswerEachRecord => {
                "No request failed, so the program dropped them itself, or takes longer than --patience to write them. If it is \
                 meant to drop some, feed only records that it keeps"
            }
            Self::ReadTheOutput => {
                "No broker refused it anything, so its own output must say why. If it ends when the brokers are out \
                 of reach, go on instead, since the client recovers from this"
            }
            Self::MorePatience => {
                "No broker refused it anything. If it is slow, or waits for a large batch, raise --patience; otherwise its \
                 own output must say why"
            }
            Self::ReadTheCheck => "Its output says what is wrong, and any other finding may say why",
            Self::Other(kind) => return format!("This follows from the {kind}; cure that first."),
        };
        match self.particular(library) {
            Some(particular) => format!("{general}: {particular}."),
            None => format!("{general}."),
        }
    }

    fn particular(self, library: Library) -> Option<&'static str> {
        use Library::{Aiokafka, FranzGo, Java, KafkaJs, KafkaPython, Librdkafka, Sarama, Unknown};
        Some(match (self, library) {
            (Self::AcksAll, Java) => "set acks=all (in Spring, spring.kafka.producer.acks=all)",
            (Self::AcksAll, Librdkafka) => "set acks=all",
            (Self::AcksAll, Unknown) => "set acks=all, which some libraries write as -1",
            (Self::AcksAll, KafkaPython | Aiokafka) => "pass acks=\"all\" to the producer",
            (Self::AcksAll, FranzGo) => "use kgo.RequiredAcks(kgo.AllISRAcks()), which is the default",
            (Self::AcksAll, Sarama) => "set Producer.RequiredAcks = sarama.WaitForAll",
            (Self::AcksAll, KafkaJs) => "pass acks: -1 to send",

            (Self::Retries, Java) => {
                "leave retries and delivery.timeout.ms at their defaults (in Spring, remove spring.kafka.producer.retries), \
                 and check the future that send returns"
            }
            (Self::Retries, Librdkafka) => {
                "leave retries and message.timeout.ms at their defaults, and check each delivery report"
            }
            (Self::Retries, KafkaPython) => {
                "pass a high retries to KafkaProducer, and check the future that send returns"
            }
            (Self::Retries, Aiokafka) => "pass enable_idempotence=True, and await the future that send returns",
            (Self::Retries, FranzGo) => {
                "leave out kgo.RecordRetries and kgo.RecordDeliveryTimeout, and check each promise's error"
            }
            (Self::Retries, Sarama) => {
                "raise Producer.Retry.Max and Producer.Retry.Backoff, and read the producer's errors"
            }
            (Self::Retries, KafkaJs) => "raise retry.retries, and await each send",
            (Self::Retries, Unknown) => "raise retries and delivery.timeout.ms",

            (Self::Idempotence, Java) => {
                "set enable.idempotence=true and acks=all (in Spring, spring.kafka.producer.properties.enable.idempotence)"
            }
            (Self::Idempotence, Librdkafka) => "set enable.idempotence=true and acks=all",
            (Self::Idempotence, Unknown) => "most libraries call it enable.idempotence or idempotent",
            (Self::Idempotence, KafkaPython | Aiokafka) => "pass enable_idempotence=True to the producer",
            (Self::Idempotence, FranzGo) => "leave out kgo.DisableIdempotentWrite",
            (Self::Idempotence, Sarama) => "set Producer.Idempotent = true and Net.MaxOpenRequests = 1",
            (Self::Idempotence, KafkaJs) => "pass idempotent: true and maxInFlightRequests: 1 to the producer",

            (Self::ResetToEarliest, Java) => {
                "set auto.offset.reset=earliest (in Spring, spring.kafka.consumer.auto-offset-reset=earliest)"
            }
            (Self::ResetToEarliest, Librdkafka | Unknown) => "set auto.offset.reset=earliest",
            (Self::ResetToEarliest, KafkaPython | Aiokafka) => "pass auto_offset_reset=\"earliest\" to the consumer",
            (Self::ResetToEarliest, FranzGo) => "use kgo.ConsumeResetOffset(kgo.NewOffset().AtStart())",
            (Self::ResetToEarliest, Sarama) => "set Consumer.Offsets.Initial = sarama.OffsetOldest",
            (Self::ResetToEarliest, KafkaJs) => "subscribe with fromBeginning: true",

            (Self::CommitAfterTheWork, Java) => {
                "set enable.auto.commit=false, and call commitSync after each send's future has succeeded (in Spring, \
                 wait in the listener for the future that KafkaTemplate.send returns)"
            }
            (Self::CommitAfterTheWork, Librdkafka) => {
                "set enable.auto.commit=false, and commit after flush has delivered everything without an error"
            }
            (Self::CommitAfterTheWork, KafkaPython | Aiokafka) => {
                "pass enable_auto_commit=False, and call commit after each send's future has succeeded"
            }
            (Self::CommitAfterTheWork, FranzGo) => {
                "use kgo.DisableAutoCommit, and call CommitRecords after ProduceSync has succeeded"
            }
            (Self::CommitAfterTheWork, Sarama) => "call MarkMessage after the write has succeeded",
            (Self::CommitAfterTheWork, KafkaJs) => "await the send inside eachMessage",
            (Self::CommitAfterTheWork, Unknown) => {
                "set enable.auto.commit=false, and commit after the write has succeeded"
            }

            (Self::Transactions, Java) => {
                "set transactional.id, and call sendOffsetsToTransaction (in Spring, set spring.kafka.producer.transaction-id-prefix)"
            }
            (Self::Transactions, Librdkafka) => "set transactional.id, and call send_offsets_to_transaction",
            (Self::Transactions, KafkaPython | Aiokafka) => {
                "pass transactional_id, and call send_offsets_to_transaction"
            }
            (Self::Transactions, FranzGo) => "use kgo.NewGroupTransactSession with kgo.TransactionalID",
            (Self::Transactions, Sarama) => "set Producer.Transaction.ID, and call AddMessageToTxn",
            (Self::Transactions, KafkaJs) => "pass transactionalId, and call transaction.sendOffsets",

            (Self::SurviveFailedCommit, Java) => "catch CommitFailedException and RebalanceInProgressException",
            (Self::SurviveFailedCommit, Librdkafka) => {
                "handle the error from commit, which in Python is a KafkaException"
            }
            (Self::SurviveFailedCommit, KafkaPython | Aiokafka) => "catch KafkaError around commit",
            (Self::SurviveFailedCommit, FranzGo) => "log the error from CommitRecords, and call PollFetches again",
            (Self::SurviveFailedCommit, Sarama) => "call Consume in a loop",

            (Self::SurvivePassingErrors, Java) => "leave retries at its default, and catch RetriableException",
            (Self::SurvivePassingErrors, Librdkafka) => "end only if the error's fatal() is true",
            (Self::SurvivePassingErrors, KafkaPython | Aiokafka) => "go on if the error's retriable is true",
            (Self::SurvivePassingErrors, FranzGo) => "go on if kerr.IsRetriable is true",
            (Self::SurvivePassingErrors, Sarama) => "raise Producer.Retry.Max, and call Consume in a loop",
            _ => return None,
        })
    }
}
