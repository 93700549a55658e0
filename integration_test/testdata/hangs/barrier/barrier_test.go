// A subtest waits for workers that wait for it to read their results.
package barrier

import (
	"fmt"
	"sync"
	"testing"
)

func TestUpload(t *testing.T) {
	t.Run("parts", func(t *testing.T) {
		var workers sync.WaitGroup
		results := make(chan int)
		for i := 0; i < 5; i++ {
			workers.Add(1)
			go func(part int) {
				defer workers.Done()
				results <- part // HERE
			}(i)
		}
		fmt.Println("ready")
		workers.Wait() // HERE
	})
}
