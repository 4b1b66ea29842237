// Package nodeops holds what several kinds of hop do to nodes: edit configs, and watch control planes.
package nodeops
