// Builds, encodes, sorts and searches orders until it is ended.
package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	"sort"
)

type order struct {
	ID   int
	Note string
}

var item = regexp.MustCompile(`item (\d+)`)

func handle() {
	orders := make([]order, 2000)
	for id := range orders {
		orders[id] = order{id, fmt.Sprint("item ", id)}
	}
	text, _ := json.Marshal(orders)
	_ = json.Unmarshal(text, &orders)
	sort.Slice(orders, func(one, other int) bool { return orders[one].Note < orders[other].Note })
	item.FindAll(text, -1)
}

func main() {
	for {
		handle()
	}
}
