package cluster

// Loss is data that would go with a change to an object.
type Loss struct {
	// Object is a kind and a name.
	Object string
	// What follows "would" in a sentence, as in "delete it, and with it 3 objects".
	What string
}
