// Drives franz-go or sarama, whichever the first argument names.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"strings"
)

type client interface {
	create(topic string) error
	produce(topic, codec string, words []string) error
	consume(ctx context.Context, topic, group string) error
	copy(from, to, group string) error
}

func main() {
	bootstrap, option := strings.Split(os.Args[2], ","), strings.Join(os.Args[3:], "")
	driven := map[string]client{
		"franz-go": newFranz(bootstrap, option),
		"sarama":   newSarama(bootstrap),
	}[os.Args[1]]

	input := bufio.NewScanner(os.Stdin)
	for input.Scan() {
		var err error
		switch words := strings.Fields(input.Text()); words[0] {
		case "create":
			if err = driven.create(words[1]); err == nil {
				fmt.Println("created")
			}
		case "produce":
			err = driven.produce(words[1], words[2], words[3:])
		case "consume":
			ctx, cancel := context.WithCancel(context.Background())
			go func() {
				input.Scan()
				cancel()
			}()
			err = driven.consume(ctx, words[1], words[2])
		case "copy":
			err = driven.copy(words[1], words[2], words[3])
		default:
			err = fmt.Errorf("unknown command %q", words[0])
		}
		if err != nil {
			log.Fatal(err)
		}
	}
}

func report(word string, err error) {
	if err != nil {
		fmt.Println("failed", word, err)
	} else {
		fmt.Println("acked", word)
	}
}

func reportOwned(partitions []int32) {
	fmt.Println("owns", strings.Trim(fmt.Sprint(partitions), "[]"))
}
