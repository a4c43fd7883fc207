package main

import (
	"fmt"
	"testing"
	"time"
)

// recorded is a line of a recording, some minutes after the start.
func recorded(minutes int, change, object string) string {
	at := replayStart.Add(time.Duration(minutes) * time.Minute)
	return fmt.Sprintf(`{"time": %q, "type": %q, "object": %s}`+"\n", at.Format(time.RFC3339), change, object)
}

// edgeService is as kubectl prints it, with no record of its writes.
func edgeService(version int, rest string) string {
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Service", "metadata": {"namespace": "shop", "name": "edge", "uid": "1", `+
		`"resourceVersion": "%d", "creationTimestamp": "2026-01-01T00:00:00Z"}, %s}`, version, rest)
}

func portsAudit(minutes, total int) string {
	var listed string
	if total > 0 {
		listed = `{"group": "", "kind": "Service", "namespace": "shop", "name": "edge", "message": "m"}`
	}
	return recorded(minutes, "MODIFIED", fmt.Sprintf(`{"apiVersion": "constraints.gatekeeper.sh/v1beta1", "kind": "Ports", `+
		`"metadata": {"name": "ports", "generation": 1, "creationTimestamp": "2026-01-01T00:00:00Z"}, `+
		`"status": {"auditTimestamp": %q, "totalViolations": %d, "violations": [%s]}}`,
		replayStart.Add(time.Duration(minutes)*time.Minute).Format(time.RFC3339), total, listed))
}

const (
	nodePort   = `"spec": {"type": "NodePort", "ports": []}`
	withStatus = `"status": {"loadBalancer": {}}, "spec": {"ports": [], "type": "NodePort"}`
	clusterIP  = `"spec": {"type": "ClusterIP", "ports": []}`
)

func TestReplayOfAServiceThatAuditsNoLongerList(t *testing.T) {
	for ending, change := range map[string]string{
		"3m0s deleted":  recorded(2, "DELETED", edgeService(2, nodePort)),
		"4m0s fixed":    recorded(2, "MODIFIED", edgeService(2, clusterIP)),
		"6m0s exempted": recorded(2, "MODIFIED", edgeService(2, withStatus)),
	} {
		input := recorded(0, "ADDED", edgeService(1, nodePort)) + portsAudit(1, 1) + change + portsAudit(3, 0) + portsAudit(5, 0)
		replayTells(t, input, "1m0s new shop Service/edge Ports/ports deny x1", ending+" shop Service/edge Ports/ports deny x1")
	}
}

func TestReplayOfARefusedEditToAService(t *testing.T) {
	input := recorded(-1, "ADDED", edgeService(1, nodePort)) + watchLine(t, 0, "ADDED", savedRefusal("e", "shop", "edge", "m")) +
		recorded(2, "MODIFIED", edgeService(2, withStatus)) + recorded(10, "MODIFIED", edgeService(3, clusterIP))
	replayTells(t, input, "0s new shop Service/edge Ports/ports deny x1", "11m0s fixed shop Service/edge Ports/ports deny x1")
}
