import { Client, credentials, Metadata, status } from '@grpc/grpc-js'
import { decodeJwt, SignJWT, UnsecuredJWT } from 'jose'
import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { statSync } from 'node:fs'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { connectKv, RepoBase } from '../../src/index.js'
import { service } from '../../src/kv/drivers/remote/wire.js'
import { Kv } from '../../src/kv/kv.js'
import { issueToken, parseConfig, serve } from '../../src/server/index.js'
import { Scans } from '../../src/server/scan.js'
import { findProgram, lacking } from '../support/programs.js'
import { collect, manualClock, sandbox } from '../support/sandbox.js'

const SECRET = 'a secret for the tests'
const CONFIG = `
backends: [{ name: ram, driver: memory }]
namespaces:
  - { block: kv, name: scratchpad, backend: ram }
  - { block: kv, name: scratchpad2, backend: ram }
  - { block: kv, name: commons, backend: ram, shared: true }
  - { block: kv, name: cache, backend: ram, access: { capacity: 2 } }
`
const CALLS = { Get: 'get', MultiGet: 'get', Put: 'put', Delete: 'delete', Scan: 'scan' }

async function running(options = {}) {
  const clock = manualClock()
  const server = await serve({
    store: parseConfig(CONFIG, 'kv.yaml'),
    secret: SECRET,
    listen: '127.0.0.1:0',
    clock,
    ...options,
  })
  const client = new Client(server.address, credentials.createInsecure())
  onTestFinished(() => (client.close(), server.stop()))
  const token = (capability, secret = SECRET) =>
    issueToken(
      secret,
      { tenant: 'acme', namespaces: ['*'], operations: ['*'], ...capability },
      60_000,
      clock(),
    )

  function open(method, bearer, request) {
    const { path, requestSerialize, responseDeserialize } = service[method]
    const headers = new Metadata()
    if (bearer) headers.set('x-mindd-capability', `Bearer ${bearer}`)
    return client.makeServerStreamRequest(
      path,
      requestSerialize,
      responseDeserialize,
      { namespace: 'scratchpad', key: 'k', keys: ['k'], ...request },
      headers,
    )
  }
  /** The answers, or the name of the status. */
  const call = (...args) => collect(open(...args)).catch((error) => status[error.code])
  return { server, clock, token, open, call }
}

test.for(Object.keys(CALLS))('%s refuses every token that does not allow it', async (method) => {
  const { clock, token, call } = await running()
  const good = await token({ namespaces: ['kv/scratchpad'], operations: [CALLS[method]] })
  const [header, , signature] = good.split('.')
  const widened = { ...decodeJwt(good), tenant: 'other' }
  const altered = [header, Buffer.from(JSON.stringify(widened)).toString('base64url'), signature].join('.')
  const eternal = await new SignJWT({ ...widened, exp: undefined })
    .setProtectedHeader({ alg: 'HS256' })
    .sign(Buffer.from(SECRET))
  for (const bad of [
    undefined,
    'nonsense',
    altered,
    new UnsecuredJWT(widened).encode(),
    eternal,
    await token({}, 'another secret'),
  ]) {
    expect(await call(method, bad)).toBe('UNAUTHENTICATED')
  }
  expect(await call(method, good, { namespace: 'scratchpad2' })).toBe('PERMISSION_DENIED')
  expect(
    await call(
      method,
      await token({ operations: Object.values(CALLS).filter((name) => name !== CALLS[method]) }),
    ),
  ).toBe('PERMISSION_DENIED')
  expect(await call(method, await token({ namespaces: ['scratch*'] }), { namespace: 'scratches' })).toBe(
    'NOT_FOUND',
  )
  expect(await call(method, good)).toBeInstanceOf(Array)
  clock.advance(60_000)
  expect(await call(method, good)).toBe('UNAUTHENTICATED')
})

test('tenants do not see or touch each other, except in a shared namespace', async () => {
  const { token, call } = await running()
  const [acme, other] = [await token(), await token({ tenant: 'other' })]
  for (const namespace of ['scratchpad', 'commons']) {
    await call('Put', acme, { namespace, value: Buffer.from('v') })
  }
  expect(
    await Promise.all(['Get', 'MultiGet', 'Scan', 'Delete'].map((method) => call(method, other))),
  ).toMatchObject([[{ found: false }], [{ items: [] }], [], [{ existed: false }]])
  await call('Put', other, { value: Buffer.from('w') })
  expect(await call('Get', acme)).toMatchObject([{ value: Buffer.from('v') }])
  expect(await call('Get', other, { namespace: 'commons' })).toMatchObject([{ found: true }])

  const open = await running({ store: ':memory:' })
  expect(
    await open.call('Get', await open.token({ tenant: undefined }), { namespace: 'acme/scratchpad' }),
  ).toBe('INVALID_ARGUMENT')
})

test('bad arguments and failed conditions have their statuses', async () => {
  const { token, call } = await running()
  const bearer = await token()
  for (const request of [
    { key: '' },
    { key: 'k'.repeat(1025) },
    { ttl: { seconds: -1 } },
    { ttl: { nanos: -1 } },
  ]) {
    expect(await call('Put', bearer, request)).toBe('INVALID_ARGUMENT')
  }
  await call('Put', bearer, { if_version: 0, value: Buffer.from('v'), content_type: 'a/b' })
  for (const if_version of [0, 2, '18446744073709551615']) {
    for (const method of ['Put', 'Delete']) {
      expect(await call(method, bearer, { if_version })).toBe('FAILED_PRECONDITION')
    }
  }
  expect(await call('Scan', bearer)).toMatchObject([
    { key: 'k', value: Buffer.alloc(0), content_type: 'a/b' },
  ])
})

test('a scan reads no faster than its client, and stops when that is gone', async () => {
  const { token, call, open } = await running()
  const bearer = await token()
  for (let n = 0; n < 400; n++) await call('Put', bearer, { key: `k${n}`, value: Buffer.alloc(200_000) })
  const pages = vi.spyOn(Kv.prototype, 'pages')
  const run = vi.spyOn(Scans.prototype, 'run')
  onTestFinished(() => void vi.restoreAllMocks())
  const stream = open('Scan', bearer, { include_values: true }).on('error', () => {})
  await once(stream, 'readable')
  for (let n = 0; n < 100; n++) await call('Put', bearer, {})
  expect(run).not.toHaveResolved()
  stream.cancel()
  await vi.waitFor(() => expect(run).toHaveResolved(), { timeout: 30_000 })
  expect(pages.mock.calls.length).toBeLessThan(10)
})

test('evictions are counted, and a repo is kept out of a cache', async () => {
  const { server, clock, token } = await running({ metrics: '127.0.0.1:0' })
  const kv = await connectKv(server.address, { namespace: 'cache', token: await token() })
  await kv.put('brief', '', { ttl: 1 })
  clock.advance(1)
  for (const key of 'abcd') await kv.put(key, '')
  const metrics = await (await fetch(`http://${server.metrics}/metrics`)).text()
  expect(metrics).toContain('mindd_eviction_total{block="kv",namespace="cache",cause="capacity"} 2')
  expect(metrics).toContain('mindd_eviction_total{block="kv",namespace="cache",cause="ttl"} 1')
  await expect(new RepoBase(kv).deleteRecord('a', 'b')).rejects.toThrow(/would drop a repo's tombstones/)
  await kv.close()
})

describe('the serve command', () => {
  async function started(...flags) {
    const box = sandbox()
    box.clock.advance(Date.now() - box.clock())
    const { child, done } = box.start(['serve', '--listen', '127.0.0.1:0', ...flags])
    const [address] = /127\S+/.exec((await once(child.stdout, 'data'))[0])
    const token = (
      await box.ok(
        ...'token issue --tenant acme --agent a1 --ns kv/scratchpad --ops put,get,delete,scan --ttl 1h'.split(
          ' ',
        ),
      )
    ).trim()
    return { box, child, done, address, token }
  }

  test('serves the kv commands, and stops cleanly on SIGTERM', async () => {
    const { box, child, done, address, token } = await started()
    const remote = ['--server', address, '-n', 'scratchpad', { env: { REPOBASE_TOKEN: token } }]
    await box.ok('kv', 'put', 'a/b', 'hello', ...remote)
    await box.fails(4, 'kv', 'delete', 'a/b', '--if-version', '9', ...remote)
    expect([
      await box.ok('kv', 'get', 'a/b', ...remote),
      await box.json('kv', 'scan', ...remote),
    ]).toMatchObject(['hello', [{ key: 'a/b' }]])
    expect(await box.fails(5, 'kv', 'scan', '--server', address)).toMatch(/no token/)
    expect(await box.fails(5, 'serve', '--listen', address)).toMatch(/cannot listen/)
    expect(statSync(box.path('.config/repobase/token-secret')).mode & 0o777).toBe(0o600)

    child.kill('SIGTERM')
    expect(await done).toMatchObject({ status: 0, err: '' })
    await box.fails(5, 'kv', 'get', 'a/b', ...remote)
    await box.fails(3, 'kv', 'get', 'a/b', '-n', 'scratchpad')
    expect(await box.ok('kv', 'get', 'a/b', '-n', 'scratchpad', '--tenant', 'acme')).toBe('hello')
  })

  test('refuses another interface without TLS or a flag', async () => {
    expect(await sandbox().fails(2, 'serve', '--listen', '0.0.0.0:0')).toMatch(/--tls-cert/)
  })

  test.skipIf(lacking('openssl', findProgram('openssl')))('speaks TLS', async () => {
    const [cert, key] = ['cert.pem', 'key.pem'].map(sandbox().path)
    execFileSync(
      'openssl',
      [
        'req',
        '-x509',
        '-newkey',
        'rsa:2048',
        '-nodes',
        '-subj',
        '/CN=localhost',
        '-addext',
        'subjectAltName=DNS:localhost',
        '-out',
        cert,
        '-keyout',
        key,
      ],
      { stdio: 'ignore' },
    )
    const { box, address, token } = await started('--tls-cert', cert, '--tls-key', key)
    const put = [
      'kv',
      'put',
      'k',
      'v',
      '-n',
      'scratchpad',
      '--server',
      address.replace('127.0.0.1', 'localhost'),
    ]
    await box.ok(...put, '--tls-ca', cert, { env: { REPOBASE_TOKEN: token } })
    await box.fails(5, ...put, { env: { REPOBASE_TOKEN: token } })
  })

  test.skipIf(lacking('grpcurl', findProgram('grpcurl')))('answers grpcurl, by reflection', async () => {
    const { address, token } = await started()
    const grpcurl = (...args) =>
      execFileSync('grpcurl', ['-plaintext', ...args], { encoding: 'utf8', stdio: 'pipe' })
    const call = (method, body) =>
      JSON.parse(
        grpcurl('-H', `x-mindd-capability: Bearer ${token}`, '-d', body, address, `mindd.kv.v1.KV/${method}`),
      )
    const put = call('Put', '{"namespace":"scratchpad","key":"hello","value":"d29ybGQ=","ttl":"60s"}')
    expect(Date.parse(put.expiresAt) - Date.parse(put.createdAt)).toBe(60_000)
    expect(call('Get', '{"namespace":"scratchpad","key":"hello"}')).toEqual({
      found: true,
      value: 'd29ybGQ=',
      ...put,
    })
    expect(() => call('Put', '{"namespace":"scratchpad","key":"hello","if_version":0}')).toThrow(
      /FailedPrecondition/,
    )
    call('Put', '{"namespace":"scratchpad","key":"hello","contentType":"a/b","metadata":{"by":"me"}}')
    expect(call('Scan', '{"namespace":"scratchpad","key_prefix":"h"}')).toMatchObject({
      contentType: 'a/b',
      metadata: { by: 'me' },
    })
    expect(grpcurl(address, 'grpc.health.v1.Health/Check')).toContain('"SERVING"')
    expect(grpcurl(address, 'describe', 'mindd.kv.v1.PutRequest')).toMatch(
      /map<string, string> metadata = 6;\s+optional uint64 if_version = 7/,
    )
  })
})
