route:
  receiver: stdout
receivers:
  - name: stdout
    stdout: {format: json}
