// Requests to the server. A failure is thrown with the server's own words.
import { askForToken, authorization } from "./token.js";

export class Problem extends Error {
  /**
   * @param {number} status 0 if there was no reply.
   * @param {string} detail
   */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

const unreachable = () => new Problem(0, "The server does not answer. Is it still running?");

/** @param {Response} reply */
async function problemOf(reply) {
  const body = await reply.json().catch(() => ({}));
  return new Problem(reply.status, body.detail ?? `The server answered ${reply.status}.`);
}

/**
 * Tries again for as long as the server wants a token and the user gives one.
 * @param {(headers: Record<string, string>) => Promise<Response>} attempt
 */
async function authorized(attempt) {
  while (true) {
    const headers = authorization();
    const reply = await attempt(headers);
    if (reply.ok) return reply;
    const problem = await problemOf(reply);
    if (!reply.headers.has("WWW-Authenticate")) throw problem;
    if (headers.Authorization !== authorization().Authorization) continue;
    if (!await askForToken(headers.Authorization ? problem.message : null)) throw problem;
  }
}

/**
 * @param {string} url
 * @param {AbortSignal} [signal]
 * @param {string} [method]
 * @param {string} [body]
 */
export function request(url, signal, method = "GET", body) {
  return authorized((headers) =>
    fetch(url, { method, headers, signal, body }).catch((error) => {
      throw signal?.aborted ? error : unreachable();
    })
  );
}

/**
 * @template T
 * @param {string} url
 * @param {AbortSignal} signal
 * @returns {Promise<T>}
 */
export async function getJson(url, signal) {
  return (await request(url, signal)).json();
}

/**
 * The headers of a reply without its body. A failed HEAD has no words, so a GET fetches them.
 * @param {string} url
 * @param {AbortSignal} [signal]
 */
export async function getHeaders(url, signal) {
  const reply = await request(url, signal, "HEAD").catch(() => request(url, signal));
  await reply.body?.cancel();
  return reply.headers;
}

/**
 * Posts a file. Only XMLHttpRequest tells how much has been sent.
 * @param {string} url
 * @param {File} file
 * @param {(bytes: number) => void} onProgress
 */
export function postFile(url, file, onProgress) {
  return authorized((headers) =>
    new Promise((resolve, reject) => {
      const post = new XMLHttpRequest();
      post.open("POST", url);
      Object.entries(headers).forEach(([name, value]) => post.setRequestHeader(name, value));
      post.upload.onprogress = (event) => onProgress(event.loaded);
      post.onerror = () =>
        reject(new Problem(0, "It could not be sent. Is it a folder, or has the server stopped?"));
      post.onload = () => {
        const challenge = post.getResponseHeader("WWW-Authenticate");
        const headers = new Headers(challenge ? { "WWW-Authenticate": challenge } : {});
        resolve(new Response(post.responseText, { status: post.status, headers }));
      };
      post.send(file);
    })
  );
}
