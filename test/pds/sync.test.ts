import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { note, NOTE, notes } from '../support/cars.js'
import { sendJson } from '../support/http.js'
import { hasPds, PASSWORD, startPds, startProxy } from '../support/pds.js'
import { lacking } from '../support/programs.js'
import { sandbox } from '../support/sandbox.js'

describe.skipIf(lacking('the reference PDS', hasPds))('syncing with the reference PDS', () => {
  let network
  beforeAll(async () => void (network = await startPds()))
  afterAll(() => network.stop())

  /** `moved` runs a command through a proxy, and gives the bytes of its requests and answers. */
  async function pulled(records, meddle = () => undefined) {
    const box = sandbox({ ATP_PASSWORD: PASSWORD })
    const account = await network.createAccount()
    await account.fill(records)
    let bytes = 0
    const proxy = await startProxy(network.pds, async (call) => {
      const meddled = await meddle(call, account)
      if (meddled) return meddled
      const answer = await call.forward()
      bytes += call.body.length + answer.bytes.length
      return call.response.writeHead(answer.status).end(answer.bytes)
    })
    const servers = ['--plc', network.plc, '--pds', proxy.url]
    async function moved(...args) {
      bytes = 0
      await box.ok(...args, ...servers)
      return bytes
    }
    async function expectCurrent() {
      const { commit, data } = await box.json('info', box.write('server.car', await account.car()))
      expect(await box.json('info')).toMatchObject({ commit, proven: true })
      expect(await box.json('export', box.path('out.car'), '--force')).toMatchObject({ data, reused: true })
    }
    return { box, account, servers, moved, expectCurrent, first: await moved('pull', account.did) }
  }

  test('a few changes among 2,000 records move a fraction of the bytes', async () => {
    const { box, account, moved, first, expectCurrent } = await pulled(notes(2000))
    await account.put(`${NOTE}/n0100`, note('changed'))
    await account.put(`${NOTE}/twin`, note('note 1500'))
    await account.call('repo.deleteRecord', { repo: account.did, collection: NOTE, rkey: 'n0900' })
    const pull = await moved('pull')
    await expectCurrent()

    await box.ok('delete', NOTE, 'n0300', 'n1700')
    await box.ok('put', NOTE, 'n1200', '{}')
    await box.ok('compact', '--yes')
    await account.put(`${NOTE}/meanwhile`, note(''))
    const push = await moved('push', '--yes')
    await expectCurrent()
    expect([pull < first / 10, push < first / 5], `${first} ${pull} ${push}`).toEqual([true, true])
    expect(await moved('pull', '--full')).toBeGreaterThan(first * 0.9)
  })

  test('a pull falls back to everything when what is new does not prove', async () => {
    const { box, account, moved, first, expectCurrent } = await pulled(notes(300))
    await box.ok('kv', 'delete', `${NOTE}/n010`, '--force')
    await account.put(`${NOTE}/n290`, note('changed'))
    expect(await moved('pull')).toBeGreaterThan(first)
    await expectCurrent()
  })

  test('a server that ignores since is pulled from and pushed to', async () => {
    const desk = await pulled(notes(20), async ({ method, response }, account) =>
      method === 'getRepo' ? response.end(await account.car()) : undefined,
    )
    await desk.account.put(`${NOTE}/n01`, note('changed'))
    await desk.box.ok('delete', NOTE, 'n02')
    await desk.moved('push', '--yes')
    await desk.expectCurrent()
  })

  test('a dry run stores no pull, the log lists a push, and undo passes over it', async () => {
    const { box, account, servers, moved } = await pulled(notes(5))
    await box.ok('put', NOTE, 'n0', '{}')
    await box.ok('delete', NOTE, 'n1')
    await account.put(`${NOTE}/n4`, note('theirs'))
    await moved('push', '--dry-run')
    expect(await box.json('log')).toHaveLength(3)
    await moved('push', '--yes')
    expect(await box.json('log')).toMatchObject([
      { kind: 'push', updated: 1, deleted: 1 },
      { kind: 'push' },
      {},
      {},
      {},
    ])

    expect(await box.json('undo')).toMatchObject({ created: 1 })
    await account.put(`${NOTE}/n0`, note('theirs'))
    await box.ok('push', '--yes', ...servers)
    expect(await box.fails(4, 'undo')).toMatch(/n0 was changed later/)
    expect(await box.json('get', NOTE, 'n4')).toEqual(note('theirs'))
  })

  test('a push is done even if its last pull fails', async () => {
    let isDown = false
    const { box, servers, expectCurrent } = await pulled(notes(5), ({ method, response }) => {
      if (isDown && method === 'getRepo') return sendJson(response, {}, 400)
      isDown ||= method === 'applyWrites'
    })
    await box.ok('delete', NOTE, 'n1')
    expect(await box.cli('push', '--yes', ...servers)).toMatchObject({
      status: 0,
      err: expect.stringMatching(/next pull/),
    })
    expect([await box.json('status'), (await box.json('info')).proven]).toEqual([[], false])
    await box.ok('pull', '--no-pds')
    await expectCurrent()
  })
})
