package tercettest

import "time"

// Record is a record to write, or one that was read.
type Record struct {
	// A nil Value makes a tombstone.
	Key, Value []byte
	Headers    []Header
	// When writing, nil has the key's hash decide.
	Partition *int
	// When writing, zero is now.
	Timestamp time.Time
	// Offset is ignored when writing.
	Offset int64
}

// Header is one of a record's headers.
type Header struct {
	Key   string
	Value []byte
}

// Position is where a record was written.
type Position struct {
	Partition int
	Offset    int64
}

// Text returns a record that has only this value.
func Text(value string) Record { return Record{Value: []byte(value)} }

// encoding/json writes bytes in Base64, and nil as null.
func valueParams(value []byte) Params {
	if value == nil {
		return Params{"value": nil}
	}
	return Params{"value_base64": value}
}

// Produce writes records with acks=all, and returns where each went.
func (c *Cluster) Produce(topic string, records ...Record) []Position {
	c.t.Helper()
	written := []Params{}
	for _, record := range records {
		one, headers := valueParams(record.Value), []Params{}
		for _, header := range record.Headers {
			headers = append(headers, valueParams(header.Value).with([]Option{{"key", header.Key}}))
		}
		one["key_base64"], one["headers"], one["partition"] = record.Key, headers, record.Partition
		if !record.Timestamp.IsZero() {
			one["timestamp"] = record.Timestamp.UnixMilli()
		}
		written = append(written, one)
	}
	var produced struct{ Positions []Position }
	c.must(c.Post("produce", Params{"topic": topic, "records": written}, &produced))
	return produced.Positions
}

// The control API gives a text, or else Base64.
type keyAndValue struct {
	Key, Value  *string
	KeyBase64   []byte `json:"key_base64"`
	ValueBase64 []byte `json:"value_base64"`
}

func either(text *string, binary []byte) []byte {
	if text != nil {
		return []byte(*text)
	}
	return binary
}

// Read returns a topic's committed records, by partition and offset.
func (c *Cluster) Read(topic string, options ...Option) (records []Record) {
	c.t.Helper()
	var found struct {
		Records []struct {
			keyAndValue
			Partition         *int
			Offset, Timestamp int64
			Headers           []keyAndValue
		}
	}
	query := Params{"topic": topic, "timeout_ms": c.WaitTimeout.Milliseconds()}.with(options).query()
	c.must(c.Get("records", query, &found))
	for _, it := range found.Records {
		record := Record{Partition: it.Partition, Offset: it.Offset, Timestamp: time.UnixMilli(it.Timestamp)}
		record.Key, record.Value = either(it.Key, it.KeyBase64), either(it.Value, it.ValueBase64)
		for _, header := range it.Headers {
			record.Headers = append(record.Headers, Header{*header.Key, either(header.Value, header.ValueBase64)})
		}
		records = append(records, record)
	}
	return records
}
