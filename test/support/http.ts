import { once } from 'node:events'
import { createServer } from 'node:http'
import { didDocument } from './cars.js'

export async function listen(handler) {
  const server = createServer(handler).listen(0, '127.0.0.1')
  await once(server, 'listening')
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    close: () => server.close().closeAllConnections(),
  }
}

/** A PLC directory and a PDS in one. It knows one account, and leaves its XRPC calls to `answer`. */
export async function hostAccount(did, answer, documentOf = didDocument) {
  const server = await listen((request, response) => {
    const [, method] = /^\/xrpc\/com\.atproto\.([\w.]+)/.exec(request.url) ?? []
    if (method) return answer(method, request, response)
    sendJson(response, documentOf(did, server.url))
  })
  return server
}

export function sendJson(response, body, status = 200, headers = {}) {
  return response
    .writeHead(status, { 'content-type': 'application/json', ...headers })
    .end(JSON.stringify(body))
}
