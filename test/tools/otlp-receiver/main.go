// Otlp-receiver runs the OpenTelemetry Collector's OTLP receiver over HTTP at
// the given address. It prints each request's logs on one line, as the
// Collector understood them. No package of the whole Collector is to be had,
// and this builds in a fraction of its time.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: otlp-receiver HOST:PORT")
	}
	if err := start(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
	select {}
}

func start(ctx context.Context, address string) error {
	factory := otlpreceiver.NewFactory()
	config := factory.CreateDefaultConfig()
	written := confmap.NewFromStringMap(map[string]any{"protocols::http::endpoint": address})
	if err := written.Unmarshal(config); err != nil {
		return err
	}
	printer, err := consumer.NewLogs(printLogs)
	if err != nil {
		return err
	}
	settings := receiver.Settings{ID: component.NewID(factory.Type()), TelemetrySettings: componenttest.NewNopTelemetrySettings()}
	logs, err := factory.CreateLogs(ctx, settings, config, printer)
	if err != nil {
		return err
	}
	return logs.Start(ctx, componenttest.NewNopHost())
}

func printLogs(_ context.Context, logs plog.Logs) error {
	line, err := new(plog.JSONMarshaler).MarshalLogs(logs)
	if err != nil {
		return err
	}
	_, err = fmt.Printf("%s\n", line)
	return err
}
