// Reads the exporter's JSON API.

const patience = 30_000;

// Refusal is an answer that says what was wrong with the request, or with who sent it.
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const apiURL = (path, params) => `api/v1/${path}${params?.toString() ? `?${params}` : ''}`;

// A token that was pasted in stays in this tab. Behind a proxy that logs people in, there is none.
// It is kept for this path alone, since one host may serve the pages of several clusters.
const tokenKey = `token ${location.pathname}`;

export const token = {
  get: () => sessionStorage.getItem(tokenKey),
  set: (value) => sessionStorage.setItem(tokenKey, value),
  forget: () => sessionStorage.removeItem(tokenKey),
};

// request returns a successful response, or throws.
export async function request(url, signal) {
  const response = await fetch(url, { signal, headers: token.get() ? { Authorization: `Bearer ${token.get()}` } : {} });
  if (response.ok) return response;
  if (response.headers.get('Content-Type') !== 'application/json') throw new Error(`HTTP ${response.status}`);
  const { error } = await response.json();
  throw response.status < 500 ? new Refusal(response.status, error) : new Error(error ?? `HTTP ${response.status}`);
}

export async function get(url, signal) {
  const response = await request(url, AbortSignal.any([signal, AbortSignal.timeout(patience)]));
  return response.json();
}
