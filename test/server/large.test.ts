import { Client, credentials, Metadata, status } from '@grpc/grpc-js'
import { connect, constants } from 'node:http2'
import { join } from 'node:path'
import { expect, onTestFinished, test, vi } from 'vitest'
import { LIMITS, openKv } from '../../src/index.js'
import { service } from '../../src/kv/drivers/remote/wire.js'
import { issueToken, serve } from '../../src/server/index.js'
import { collect, tempFolder } from '../support/sandbox.js'

const LARGE = ['large0', 'large1', 'large2', 'large3', 'large4']

async function running() {
  const store = join(tempFolder(), 'kv.db')
  const kv = await openKv(store)
  await Promise.all([
    kv.put('small', 'v'),
    ...LARGE.map((key) => kv.put(key, Buffer.alloc(LIMITS.valueBytes))),
  ])
  await kv.close()
  const server = await serve({ store, secret: 'secret', listen: '127.0.0.1:0' })
  const token = await issueToken('secret', { namespaces: ['*'], operations: ['*'] }, 1e6, Date.now())
  const client = new Client(server.address, credentials.createInsecure(), {
    'grpc.max_receive_message_length': -1,
  })
  onTestFinished(() => (client.close(), server.stop()))
  const open = (method, request) => {
    const { path, requestSerialize, responseDeserialize } = service[method]
    const headers = new Metadata()
    headers.set('x-mindd-capability', `Bearer ${token}`)
    const message = { namespace: 'default', ...request }
    return client.makeServerStreamRequest(path, requestSerialize, responseDeserialize, message, headers)
  }

  /** A scan that nobody reads. gRPC's own client would read ahead, into memory. */
  const stall = () => {
    const session = connect(`http://${server.address}`)
    onTestFinished(() => session.destroy())
    const stream = session.request({
      ':method': 'POST',
      ':path': service.Scan.path,
      'content-type': 'application/grpc',
      te: 'trailers',
      'x-mindd-capability': `Bearer ${token}`,
    })
    const message = service.Scan.requestSerialize({ namespace: 'default', include_values: true })
    return stream.on('error', () => {}).end(Buffer.concat([Buffer.of(0, 0, 0, 0, message.length), message]))
  }
  return { open, stall }
}

test('MultiGet leaves out keys that cannot exist, and refuses a reply past the limit', async () => {
  const { open } = await running()
  const keys = ['', 'k'.repeat(LIMITS.keyBytes + 1), 'a\0b', 'small']
  expect(await collect(open('MultiGet', { keys }))).toMatchObject([{ items: [{ key: 'small' }] }])
  await expect(collect(open('MultiGet', { keys: LARGE })).then(() => 'answered')).rejects.toMatchObject({
    code: status.INVALID_ARGUMENT,
    details: expect.stringContaining('67,108,864'),
  })
})

test('stalled scans hold few large values, hold up no small scan, and make room when cancelled', async () => {
  const serialize = vi.spyOn(service.Scan, 'responseSerialize')
  onTestFinished(() => serialize.mockRestore())
  const { open, stall } = await running()
  const sent = () => serialize.mock.calls.filter(([item]) => item.value?.length > 1).length
  const stalled = Array.from({ length: 20 }, stall)
  await vi.waitUntil(() => sent() >= 6, { timeout: 60_000 })
  expect(await collect(open('Scan', { key_prefix: 's', include_values: true }))).toHaveLength(1)
  expect(await collect(open('Scan', {}))).toHaveLength(6)
  expect(sent()).toBe(6)
  for (const scan of stalled) scan.close(constants.NGHTTP2_CANCEL)
  expect((await collect(open('Scan', { include_values: true, limit: 2 }))).map(({ key }) => key)).toEqual(
    LARGE.slice(0, 2),
  )
})
