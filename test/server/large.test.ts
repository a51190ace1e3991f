import { Client, credentials, Metadata, status } from '@grpc/grpc-js'
import { join } from 'node:path'
import { setTimeout } from 'node:timers/promises'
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
  return (method, request) => {
    const { path, requestSerialize, responseDeserialize } = service[method]
    const headers = new Metadata()
    headers.set('x-mindd-capability', `Bearer ${token}`)
    const message = { namespace: 'default', ...request }
    return client.makeServerStreamRequest(path, requestSerialize, responseDeserialize, message, headers)
  }
}

test('MultiGet leaves out keys that cannot exist, and refuses a reply past the limit', async () => {
  const open = await running()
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
  const open = await running()
  const stalled = Array.from({ length: 20 }, () =>
    open('Scan', { include_values: true }).on('error', () => {}),
  )
  expect(await collect(open('Scan', { key_prefix: 's', include_values: true }))).toHaveLength(1)
  expect(await collect(open('Scan', {}))).toHaveLength(6)
  await setTimeout(100)
  const sent = serialize.mock.calls.filter(([item]) => item.value?.length > 1).length
  expect(sent).toBeGreaterThan(0)
  expect(sent).toBeLessThanOrEqual(12)
  for (const scan of stalled) scan.cancel()
  expect((await collect(open('Scan', { include_values: true, limit: 2 }))).map(({ key }) => key)).toEqual(
    LARGE.slice(0, 2),
  )
})
