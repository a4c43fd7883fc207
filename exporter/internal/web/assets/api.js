// Reads the exporter's JSON API.

const patience = 30_000;

// Refusal is an answer that says what was wrong with the request.
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const apiURL = (path, params) => `api/v1/${path}${params?.toString() ? `?${params}` : ''}`;

export async function get(url, signal) {
  const response = await fetch(url, { signal: AbortSignal.any([signal, AbortSignal.timeout(patience)]) });
  if (response.ok) return response.json();
  if ([400, 404].includes(response.status) && response.headers.get('Content-Type') === 'application/json') {
    throw new Refusal(response.status, (await response.json()).error);
  }
  throw new Error(`HTTP ${response.status}`);
}
