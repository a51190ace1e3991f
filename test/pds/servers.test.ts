// Servers and documents that differ from the reference PDS's, and that other clients work with.
import dns from 'node:dns/promises'
import { expect, onTestFinished, test, vi } from 'vitest'
import { pull } from '../../src/index.js'
import { carOf, DID, didDocument, notes } from '../support/cars.js'
import { hostAccount, listen, sendJson } from '../support/http.js'
import { memoryRepo, sandbox } from '../support/sandbox.js'

/** `served.car` is the repo, and `latest` answers getLatestCommit. */
async function host(served, latest = (response) => sendJson(response, {}, 501), documentOf = undefined) {
  const calls = []
  const server = await hostAccount(
    DID,
    (method, _, response) => {
      calls.push(method)
      return method === 'sync.getRepo' ? response.end(served.car) : latest(response)
    },
    documentOf,
  )
  onTestFinished(server.close)
  return { ...server, calls }
}

test('a new commit under the same rev is pulled', async () => {
  const box = sandbox()
  const served = { car: await carOf(notes(1)) }
  const { url } = await host(served, async (response) => {
    const { commit, rev } = await box.json('info', box.write('served.car', served.car))
    sendJson(response, { cid: commit, rev })
  })
  await box.ok('pull', DID, '--plc', url)
  expect(await box.json('pull')).toMatchObject({ downloaded: false })
  served.car = await carOf(notes(2))
  expect(await box.json('pull')).toMatchObject({ downloaded: true, created: 1 })
})

test('a server without getLatestCommit is asked for the repo', async () => {
  const box = sandbox()
  const served = { car: await carOf(notes(1)) }
  const { url, calls } = await host(served)
  await box.ok('pull', DID, '--plc', url)
  served.car = await carOf(notes(2), { revision: 2 })
  expect(await box.json('pull')).toMatchObject({ created: 1 })
  expect(calls).toEqual(['sync.getRepo', 'sync.getLatestCommit', 'sync.getRepo'])
})

test.for([
  ['an alias that is no URL', () => ({ alsoKnownAs: ['not a URL'] })],
  [
    'an odd service',
    ({ service }) => ({ service: [{ id: 'odd', type: 7, serviceEndpoint: '' }, ...service] }),
  ],
  ['one context', () => ({ '@context': 'https://www.w3.org/ns/did/v1' })],
  ['nothing odd', () => ({})],
])('a DID document with %s is accepted, also as text/plain', async ([, change]) => {
  const pds = await host({ car: await carOf(notes(1)) })
  const document = didDocument(DID, pds.url)
  const plc = await listen((_, response) =>
    response
      .writeHead(200, { 'content-type': 'text/plain' })
      .end(JSON.stringify({ ...document, ...change(document) })),
  )
  onTestFinished(plc.close)
  expect(await sandbox().json('pull', DID, '--plc', plc.url)).toMatchObject({ created: 1 })
})

test.for(['DNS', 'a well-known URL that redirects'])('a handle is resolved by %s', async (way) => {
  const { url } = await host({ car: await carOf(notes(1)) }, undefined, (did, pds) => ({
    ...didDocument(did, pds),
    alsoKnownAs: ['at://Garden.test'],
  }))
  const site = await listen((request, response) => {
    if (way === 'DNS') return response.writeHead(404).end()
    return request.url === '/moved'
      ? response.end(`${DID}\r\n`)
      : response.writeHead(301, { location: '/moved' }).end()
  })
  // The handle's name server and its host are both played here.
  const { fetch } = globalThis
  vi.spyOn(dns, 'resolveTxt').mockResolvedValue(way === 'DNS' ? [['v=other'], ['did=', DID]] : [])
  vi.spyOn(globalThis, 'fetch').mockImplementation((target, init) =>
    fetch(String(target).replace('https://garden.test', site.url), init),
  )
  onTestFinished(() => void (vi.restoreAllMocks() && site.close()))
  expect(await pull(await memoryRepo(), { account: 'garden.test', plc: url })).toMatchObject({ created: 1 })
})

test('a rate limit is waited out to the end of its last second', async () => {
  const car = await carOf(notes(1))
  const reset = Math.floor(Date.now() / 1000) + 60
  const ends = []
  const server = await hostAccount(DID, (_, __, response) =>
    ends.length > 0 ? response.end(car) : sendJson(response, {}, 429, { 'ratelimit-reset': reset }),
  )
  onTestFinished(server.close)
  const sleep = async (time) => void ends.push(Date.now() + time)
  await pull(await memoryRepo(), { account: DID, plc: server.url, sleep })
  expect(ends[0]).toBeGreaterThanOrEqual((reset + 1) * 1000)
})

test('a remembered server is named when the account lives elsewhere, and can be forgotten', async () => {
  const box = sandbox()
  const old = await host({ car: await carOf(notes(1)) })
  const home = await host({ car: await carOf(notes(2), { revision: 2 }) })
  await box.ok('pull', DID, '--plc', home.url, '--pds', old.url)
  expect((await box.cli('pull')).err).toMatch(new RegExp(`${old.url}.*remembered[^]*--no-pds`))
  expect(await box.json('pull', '--no-pds')).toMatchObject({ created: 1 })
  expect(await box.cli('pull')).toMatchObject({ status: 0, err: expect.not.stringContaining(old.url) })
})

test('a pull follows an account that has moved away from the server named for it', async () => {
  const box = sandbox()
  const next = await host({ car: await carOf(notes(2), { revision: 2 }) })
  let moved = false
  const first = await host({ car: await carOf(notes(1)) }, undefined, (did, url) =>
    didDocument(did, moved ? next.url : url),
  )
  await box.ok('pull', DID, '--plc', first.url, '--pds', first.url)
  moved = true
  expect(await box.json('pull')).toMatchObject({ created: 1 })
})
