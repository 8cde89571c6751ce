// Package cpuquota is the former name of the CPU meter in package process.
package cpuquota

import "github.com/weir-go/weir/internal/process"

// Meter is [process.CPUMeter].
type Meter = process.CPUMeter

// NewMeter is [process.NewCPUMeter].
func NewMeter(stated float64) *Meter { return process.NewCPUMeter(stated) }
