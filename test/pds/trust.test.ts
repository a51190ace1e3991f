// Against small stand-ins, for servers that a real PDS would never be.
import { existsSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished, test } from 'vitest'
import { generateKey, pull, readSigningKey } from '../../src/index.js'
import { carOf, DID, didDocument, NOTE, notes } from '../support/cars.js'
import { hostAccount, listen, sendJson } from '../support/http.js'
import { memoryRepo, sandbox } from '../support/sandbox.js'

async function host(answer, documentOf, did = DID) {
  const server = await hostAccount(did, answer, documentOf)
  onTestFinished(server.close)
  return { ...server, flags: ['--plc', server.url, '--pds', server.url] }
}

test("a repo that is not signed by the account's key, or is another's, is refused", async () => {
  const box = sandbox()
  const { didKey } = await readSigningKey(await generateKey())
  const forged = await host(
    async (_, __, response) => response.end(await carOf(notes(1))),
    (did, url) => didDocument(did, url, didKey),
  )
  expect(await box.fails(2, 'pull', DID, ...forged.flags)).toMatch(/signature is not by this key/)
  const foreign = await host(async (_, __, response) =>
    response.end(await carOf(notes(1), { did: 'did:web:other.example' })),
  )
  expect(await box.fails(2, 'pull', DID, ...foreign.flags)).toMatch(/repo of did:web:other.example/)
  const impostor = await host((_, __, response) => sendJson(response, { did: DID }))
  expect(await box.fails(5, 'pull', 'someone.test', ...impostor.flags)).toMatch(/does not claim it/)
  expect(existsSync(box.db)).toBe(false)
})

test('a did:web is resolved at its own host', async () => {
  const did = () => `did:web:localhost%3A${new URL(server.url).port}`
  const server = await host(
    async (_, __, response) => response.end(await carOf(notes(2), { did: did() })),
    (_, url) => didDocument(did(), url),
  )
  expect(await sandbox().json('pull', did(), ...server.flags)).toMatchObject({ created: 2 })
})

test('a download times out on silence, not on length', async () => {
  const car = await carOf(notes(20))
  let requests = 0
  const { url } = await host(async (_, __, response) => {
    if (++requests === 1) return response.write(car.subarray(0, 100))
    for (let at = 0; at < car.length; at += 100) await sleep(response.write(car.subarray(at, at + 100)) && 40)
    response.end()
  })
  const notices = []
  const summary = await pull(await memoryRepo(), {
    account: DID,
    plc: url,
    pds: url,
    timeout: 1000,
    onNotice: (notice) => notices.push(notice),
  })
  expect([summary.created, notices]).toEqual([20, [expect.stringMatching(/silent for 1 s; trying again/)]])
})

test('the password follows no redirect, and crosses no network in the clear', async () => {
  const box = sandbox({ ATP_PASSWORD: 'the password' })
  await box.ok('import', box.write('a.car', await carOf(notes(1))))
  await box.ok('delete', NOTE, 'n0')
  let leaked = 0
  const elsewhere = await listen((_, response) => response.end(String(++leaked)))
  onTestFinished(elsewhere.close)
  const answer = (method, _, response) =>
    method === 'sync.getRepo'
      ? response.end(box.read('a.car'))
      : response.writeHead(307, { location: elsewhere.url }).end()
  expect(await box.fails(5, 'push', '--yes', ...(await host(answer)).flags)).toMatch(/refused the login/)
  expect(leaked).toBe(0)

  // This spelling of the second server's address does not count as loopback.
  const plain = await host(answer, (did) =>
    didDocument(did, elsewhere.url.replace('127.0.0.1', '[::ffff:127.0.0.1]')),
  )
  expect(await box.fails(2, 'push', '--yes', ...plain.flags)).toMatch(/not HTTPS/)
  expect(leaked).toBe(0)
})

test('a push that keeps losing its answers gives up, and does not exit 0', async () => {
  const box = sandbox()
  await box.ok('import', box.write('a.car', await carOf(notes(1))))
  await box.ok('delete', NOTE, 'n0')
  const { commit, rev } = await box.json('info')
  const { flags } = await host((method, _, response) => {
    if (method === 'sync.getRepo') response.end(box.read('a.car'))
    else sendJson(response, { cid: commit, rev, accessJwt: 'a' }, method === 'repo.applyWrites' ? 500 : 200)
  })
  expect(await box.fails(2, 'push', '--yes', ...flags)).toMatch(/ATP_PASSWORD/)
  const { status, err, questions } = await box.cli('push', ...flags, { columns: 80, answer: () => 'y' })
  expect([status, err, questions]).toEqual([
    5,
    expect.stringMatching(/0 of 1 write went through/),
    [expect.stringMatching(/^Send 1 write/), expect.stringMatching(/^App password/)],
  ])
  expect(await box.json('status')).toHaveLength(1)
})
