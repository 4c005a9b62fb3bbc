package intake

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

func TestBodiesAreReadWholeUpToTheLimitAndGivenBack(t *testing.T) {
	random, budget := rand.New(rand.NewPCG(3, 4)), NewBudget(1<<20)
	for range 500 {
		limit := int64(1) << random.IntN(19)
		size := max(0, []int64{limit, freeBytes, random.Int64N(limit)}[random.IntN(3)]+random.Int64N(3)-1)
		sent := bytes.Repeat([]byte("0123456"), int(size/7+1))[:size]
		reader := []func(io.Reader) io.Reader{iotest.HalfReader, iotest.DataErrReader}[random.IntN(2)](bytes.NewReader(sent))
		body, err := budget.Read(reader, []int64{-1, size}[random.IntN(2)], limit, nil)
		switch {
		case size > limit && errors.Is(err, ErrTooLarge):
		case size > limit || err != nil || !bytes.Equal(body.Bytes, sent):
			t.Fatalf("%d bytes with a limit of %d: %v", size, limit, err)
		default:
			body.Release()
		}
		if budget.free != budget.size || budget.arriving.Len() != 0 {
			t.Fatalf("%d bytes are still charged", budget.size-budget.free)
		}
	}
}

func TestABodyShorterThanDeclaredIsIncomplete(t *testing.T) {
	if _, err := NewBudget(0).Read(strings.NewReader("ab"), 3, 10, nil); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatalf("got %v", err)
	}
}

func TestALargeBodyIsAllocatedLittleMoreThanOnce(t *testing.T) {
	const size = 4 << 20
	reader := bytes.NewReader(make([]byte, size))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := NewBudget(2*size).Read(reader, size, size, nil)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; err != nil || allocated > size*3/2 {
		t.Fatalf("allocated %d bytes: %v", allocated, err)
	}
}

// stall sends part of a body, and returns where its result will come.
func stall(budget *Budget, sent, declared int64) (result chan error, hangUp func()) {
	reader, writer := io.Pipe()
	result, hangUp = make(chan error, 1), func() { writer.CloseWithError(io.ErrUnexpectedEOF) }
	go func() {
		_, err := budget.Read(reader, declared, declared, hangUp)
		result <- err
	}()
	_, _ = writer.Write(make([]byte, sent))
	synctest.Wait()
	return result, hangUp
}

func TestLargeOrStalledBodiesCannotStarveOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const large = 1 << 20
		budget := NewBudget(large + 1)
		read := func(size int64) error {
			body, err := budget.Read(bytes.NewReader(make([]byte, size)), size, large, func() {})
			if err == nil {
				body.Release()
			}
			return err
		}
		_, hangUp := stall(budget, 1, large)
		if err := read(large); err != nil {
			t.Fatalf("a declared length was charged before its bytes: %v", err)
		}
		hangUp()

		evicted, _ := stall(budget, large-1, large)
		if err := read(20 << 10); err != nil || !errors.Is(<-evicted, ErrOverloaded) {
			t.Fatalf("an ordinary event got %v", err)
		}

		budget = NewBudget(large + large/2)
		evicted, _ = stall(budget, large-1, large)
		if err := read(large); !errors.Is(err, ErrOverloaded) {
			t.Fatalf("a body displaced its equal: %v", err)
		}
		time.Sleep(stalledAfter + time.Millisecond)
		if err := read(large); err != nil || !errors.Is(<-evicted, ErrOverloaded) {
			t.Fatalf("a stalled body kept its memory: %v", err)
		}
	})
}
