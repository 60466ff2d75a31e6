// Runs the orders of bench/peers.py on etcd's lock recipes.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"math"
	"math/rand"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/clientv3"
	"go.etcd.io/etcd/clientv3/concurrency"
	recipe "go.etcd.io/etcd/contrib/recipes"
	"golang.org/x/sys/unix"
)

var (
	input   = bufio.NewScanner(os.Stdin)
	forever = context.Background()
)

type order struct {
	address, recipe                                string
	threads, seconds, names, sharedPercent, holdMs int64
	ownPercent, ownFirst, otherFirst, nextFresh    int64
	skewed                                         bool
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func parse(line string) *order {
	fields := map[string]string{}
	for _, field := range strings.Fields(line) {
		key, value, _ := strings.Cut(field, "=")
		fields[key] = value
	}
	number := func(key string) int64 { return must(strconv.ParseInt(fields[key], 10, 64)) }
	return &order{
		address: fields["address"], recipe: fields["recipe"],
		threads: number("threads"), seconds: number("seconds"), names: number("names"),
		sharedPercent: number("shared_percent"), holdMs: number("hold_ms"),
		ownPercent: number("own_percent"), skewed: number("skewed") != 0,
		ownFirst: number("own_first"), otherFirst: number("other_first"),
		nextFresh: number("own_first"),
	}
}

func (o *order) nextName() int64 {
	if o.names == 0 {
		return atomic.AddInt64(&o.nextFresh, 1)
	}
	first := o.ownFirst
	if rand.Int63n(100) >= o.ownPercent {
		first = o.otherFirst
	}
	if o.skewed {
		return first + int64(math.Pow(float64(o.names), rand.Float64()))
	}
	return first + rand.Int63n(o.names)
}

// acquire takes the lock, and returns what releases it.
func (o *order) acquire(session *concurrency.Session, name int64) func() error {
	prefix := fmt.Sprintf("/locks/%d", name)
	switch o.recipe {
	case "mutex":
		mutex := concurrency.NewMutex(session, prefix)
		check(mutex.Lock(forever))
		return func() error { return mutex.Unlock(forever) }
	case "read_write":
		mutex := recipe.NewRWMutex(session, prefix)
		if rand.Int63n(100) < o.sharedPercent {
			check(mutex.RLock())
			return mutex.RUnlock
		}
		check(mutex.Lock())
		return mutex.Unlock
	case "refused_try":
		granted, leave := try(session, name)
		if granted {
			log.Fatal("a try at a held lock succeeded")
		}
		return leave
	case "queue":
		for item := int64(0); item < o.names; item++ {
			granted, leave := try(session, o.ownFirst+item)
			if granted {
				return leave
			}
			check(leave())
		}
		log.Fatal("no item of the queue is free")
	}
	panic(o.recipe)
}

// try makes the two requests of Mutex.TryLock, which etcd 3.4 lacks:
// join the queue and read its head, then leave it.
func try(session *concurrency.Session, name int64) (granted bool, leave func() error) {
	prefix := fmt.Sprintf("/locks/%d/", name)
	key := fmt.Sprintf("%s%x", prefix, session.Lease())
	reply := must(session.Client().Txn(forever).Then(
		clientv3.OpPut(key, "", clientv3.WithLease(session.Lease())),
		clientv3.OpGet(prefix, clientv3.WithFirstCreate()...),
	).Commit())
	return string(reply.Responses[1].GetResponseRange().Kvs[0].Key) == key, func() error {
		_, err := session.Client().Delete(forever, key)
		return err
	}
}

func (o *order) cycleUntil(session *concurrency.Session, deadline time.Time) (cycles int64) {
	// time.Sleep can overshoot a short hold by a whole millisecond.
	hold := unix.NsecToTimespec(o.holdMs * int64(time.Millisecond))
	for ; time.Now().Before(deadline); cycles++ {
		release := o.acquire(session, o.nextName())
		for left := hold; o.holdMs > 0 && unix.Nanosleep(&left, &left) == unix.EINTR; {
		}
		check(release())
	}
	return cycles
}

func awaitGo() {
	fmt.Println("ready")
	input.Scan()
}

func (o *order) serve() (cycles int64, elapsed time.Duration) {
	client := must(clientv3.New(clientv3.Config{Endpoints: strings.Split(o.address, ",")}))
	defer client.Close()
	if o.threads == 0 {
		release := o.acquire(must(concurrency.NewSession(client)), o.ownFirst)
		awaitGo()
		check(release())
		return 0, 0
	}
	// A Mutex belongs to its lease, so threads that shared one would not exclude each other.
	sessions := make([]*concurrency.Session, o.threads)
	for i := range sessions {
		sessions[i] = must(concurrency.NewSession(client))
		defer sessions[i].Close()
	}
	awaitGo()
	start := time.Now()
	deadline := start.Add(time.Duration(o.seconds) * time.Second)
	counts := make(chan int64)
	for _, session := range sessions {
		go func(session *concurrency.Session) { counts <- o.cycleUntil(session, deadline) }(session)
	}
	for range sessions {
		cycles += <-counts
	}
	return cycles, time.Since(start)
}

func main() {
	rand.Seed(time.Now().UnixNano())
	for input.Scan() {
		cycles, elapsed := parse(input.Text()).serve()
		fmt.Println(cycles, elapsed.Seconds())
	}
}
