package main

import (
	urfave "github.com/urfave/cli/v2"

	"github.com/perfpipe/perfpipe/internal/cli"
	"github.com/perfpipe/perfpipe/internal/inject/guest"
)

func guestFlags() []urfave.Flag {
	return []urfave.Flag{&urfave.StringSliceFlag{
		Name: "guest", Aliases: []string{"guest-data"}, TakesFile: true, KeepSpace: true,
		Usage: "add a KVM guest's recording, `PATH[,PID[,OFFSET[,SCALE]]]`: PID is its hypervisor's, " +
			"and OFFSET is KVM's TSC offset or else ns; without it the wall clocks align the two",
	}}
}

func guestSpecs(job *cli.Job) (specs []guest.Spec, err error) {
	for _, text := range job.StringSlice("guest") {
		spec, err := guest.ParseSpec(text)
		if err != nil {
			return nil, cli.Usagef("--guest %s: %v", text, err)
		}
		specs = append(specs, spec)
	}
	return specs, nil
}

func injectGuests(job *cli.Job, path string, specs []guest.Spec) (*guest.Injection, error) {
	host, err := job.Reopenable(path)
	guests := make([]guest.Guest, len(specs))
	for i := 0; err == nil && i < len(specs); i++ {
		guests[i].Spec = specs[i]
		guests[i].Recording, err = job.Reopenable(specs[i].Path)
	}
	if err != nil {
		return nil, err
	}
	return guest.Inject(host, guests, job)
}
