package sinks_test

import (
	"strings"
	"testing"
)

func TestBadSettingsAreRefusedWithTheirCause(t *testing.T) {
	t.Parallel()
	const (
		am      = "alertmanager: {urls: ['http://am:9093'], "
		kafka   = "kafka: {brokers: ['kafka:9092'], "
		webhook = "webhook: {url: 'https://example.com', "
	)
	for keys, want := range map[string]string{
		"alertmanager: {}":                  "urls is required",
		"alertmanager: {urls: ['am:9093']}": "needs a host, after http://",
		"alertmanager: {urls: ['http://am', 'http://am/api/v2/alerts']}": "listed twice",
		am + "refresh_interval: 1ms}":                                    "at least 100ms",
		am + "annotations: {a.b: x}}":                                    "not an annotation name",
		am + "annotations: {a: '{{ .Namspace }}'}}":                      "unknown field .Namspace",
		am + "annotations: {a: '{{ if }}'}}":                             "missing value for if",
		am + "generator_url: /ui}":                                       "not a valid URL",
		am + "generator_url: 'https://ui.example.com#all'}":              "Alertmanager would refuse",

		"kafka: {topic: a}":                                  "brokers is required",
		"kafka: {topic: a, brokers: [kafka]}":                "host:port",
		"kafka: {topic: a, brokers: ['a:9092,b:9092']}":      "host:port",
		"kafka: {topic: a, brokers: ['PLAINTEXT://a:9092']}": "no scheme",
		kafka + "}":             "topic or topic_from is required",
		kafka + "topic: 'a b'}": "a topic's name",
		kafka + "topic: a, topic_from: {allow: a, fallback: a}}":        "not both",
		kafka + "topic_from: {fallback: a}}":                            "allow is required",
		kafka + "topic_from: {allow: a, fallback: 'a b'}}":              "a topic's name",
		kafka + "topic: a, compression: brotli}":                        "brotli",
		kafka + "topic: a, sasl: {username: a, password: b}}":           "mechanism must be",
		kafka + "topic: a, sasl: {mechanism: PLAIN, username: a}}":      "password or password_file is required",
		kafka + "topic: a, tls_config: {cert_file: /cert}}":             "needs both cert",
		kafka + "topic: a, tls_config: {cert: x, key: " + secret + "}}": "PEM",

		kafka + "topic: a, sasl: {mechanism: OAUTHBEARER}}":                                           "either token_file or oauth2",
		kafka + "topic: a, sasl: {mechanism: OAUTHBEARER, oauth2: {client_id: a}}}":                   "token_url is required",
		kafka + "topic: a, sasl: {mechanism: OAUTHBEARER, token_file: /t, password: " + secret + "}}": "takes no password",
		kafka + "topic: a, sasl: {mechanism: OAUTHBEARER, token_file: /t, extensions: {auth: a}}}":    "other than auth",
		kafka + "topic: a, sasl: {mechanism: AWS_MSK_IAM}}":                                           "needs the cluster's region",

		"msteams: {}": "webhook_url or webhook_url_file is required",
		"msteams: {webhook_url: 'example.com/" + secret + "'}": "not a valid URL",
		"otlp: {url: 'collector:4318'}":                        "not a valid URL",

		"webhook: {}": "url or url_file is required",
		"webhook: {url: 'ftp://example.com/" + secret + "'}":                     "not a valid URL",
		webhook + "url_file: /url}":                                              "not both",
		webhook + "bearer_token: " + secret + ", basic_auth: {username: a}}":     "choose one way",
		webhook + "bearer_token: a, headers: {Authorization: " + secret + "}}":   "set twice",
		webhook + "headers: {'a b': c}}":                                         "not a valid header name",
		webhook + "headers: {content-length: 1}}":                                "cannot be set",
		webhook + `headers: {a: "` + secret + `\nb: c"}}`:                        "line break",
		webhook + "oauth2: {client_id: a}}":                                      "token_url is required",
		webhook + "proxy_url: 'user:" + secret + "@proxy'}":                      "not a valid URL",
		webhook + "proxy_url: 'http://proxy', proxy_from_environment: true}":     "not both",
		webhook + "no_proxy: example.com}":                                       "needs proxy_url",
		webhook + "tls_config: {ca: 'not PEM'}}":                                 "CA cert",
		"stdout: {format: yaml}":                                                 "yaml",
		"stdout: {}, redact: {}":                                                 "key or key_file is required",
		"stdout: {}, redact: {key: short}":                                       "at least 16 bytes",
		"stdout: {}, redact: {key: " + secret + ", patterns: ['(']}":             "missing closing )",
		"stdout: {}, redact: {key: " + secret + ", patterns: ['a*']}":            "empty string",
		"stdout: {}, redact: {key: " + secret + ", images: false, users: false}": "nothing is hidden",
	} {
		_, err := parse(keys)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "config.yaml:1:") || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: error = %v, want %q with its place and no secret", keys, err, want)
		}
	}
}
