// Package driver holds the requests and the replies of a cluster.Store. Only
// code that implements a store needs it, and package storetest checks such code.
//
// A store runs each [Op] on one key, and keeps a roster of the instances that
// send it a [Beat]. Every type here encodes as JSON.
package driver
