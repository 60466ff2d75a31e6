// Forwards TCP connections, adding a fixed delay each way without limiting throughput.
//
// Usage: delay_proxy LISTEN TARGET ROUND_TRIP
package main

import (
	"log"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const maxChunksInFlight = 4096

type chunk struct {
	due  time.Time
	data []byte
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func receive(from net.Conn, chunks chan<- chunk, delay time.Duration) {
	defer close(chunks)
	buffer := make([]byte, 64<<10)
	for {
		size, err := from.Read(buffer)
		if err != nil {
			return
		}
		chunks <- chunk{time.Now().Add(delay), append([]byte(nil), buffer[:size]...)}
	}
}

func forward(from, to net.Conn, delay time.Duration) {
	defer to.Close()
	// Go's own timers round up to a millisecond, which is the size of the delay.
	descriptor, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK)
	check(err)
	timer := os.NewFile(uintptr(descriptor), "timer")
	defer timer.Close()

	chunks := make(chan chunk, maxChunksInFlight)
	go receive(from, chunks, delay)
	var expirations [8]byte
	for next := range chunks {
		if wait := time.Until(next.due); wait > 0 {
			once := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(wait))}
			check(unix.TimerfdSettime(descriptor, 0, &once, nil))
			_, err = timer.Read(expirations[:])
			check(err)
		}
		// After a failed write the other direction closes from, which ends this loop.
		_, _ = to.Write(next.data)
	}
}

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: delay_proxy LISTEN TARGET ROUND_TRIP")
	}
	roundTrip, err := time.ParseDuration(os.Args[3])
	check(err)
	listener, err := net.Listen("tcp", os.Args[1])
	check(err)
	for {
		client, err := listener.Accept()
		check(err)
		server, err := net.Dial("tcp", os.Args[2])
		check(err)
		go forward(client, server, roundTrip/2)
		go forward(server, client, roundTrip/2)
	}
}
