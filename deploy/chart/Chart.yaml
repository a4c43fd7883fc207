apiVersion: v2
name: violation-exporter
description: Tells each team, once, which of its workloads breaks which policy, and again when that is over.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: '>=1.30.0-0'
keywords: [gatekeeper, kyverno, pod-security, alertmanager, slack, kafka]
annotations:
  artifacthub.io/license: Apache-2.0
