import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { openKv, pull, push, RepoBase } from '../../src/index.js'
import { KEY_HEX, note, NOTE, notes } from '../support/cars.js'
import { sendJson } from '../support/http.js'
import { hasPds, PASSWORD, startPds, startProxy } from '../support/pds.js'
import { lacking } from '../support/programs.js'
import { sandbox } from '../support/sandbox.js'

describe.skipIf(lacking('the reference PDS', hasPds))('with the reference PDS', () => {
  let network
  beforeAll(async () => void (network = await startPds()))
  afterAll(() => network.stop())

  /** An account with these records, pulled into a store, and a proxy that its calls go through. */
  async function pulled(records, meddle) {
    const box = sandbox({ ATP_PASSWORD: PASSWORD })
    box.clock.advance(Date.now() - box.clock())
    const account = await network.createAccount()
    await account.fill(records)
    const direct = ['--plc', network.plc, '--pds', network.pds]
    await box.ok('pull', `@${account.handle.toUpperCase()}`, ...direct)
    const proxy = await startProxy(network.pds, meddle)
    const servers = ['--plc', network.plc, '--pds', proxy.url]

    /** Through the library, where waits are recorded instead of waited. */
    const waits = []
    async function library(call) {
      const kv = await openKv(box.db)
      onTestFinished(() => kv.close())
      return call(new RepoBase(kv), {
        plc: network.plc,
        pds: proxy.url,
        password: PASSWORD,
        sleep: async (time) => void waits.push(time),
      })
    }
    async function expectInSync() {
      const server = box.write('server.car', await account.car())
      expect([await box.json('diff', server), await box.json('status')]).toEqual([[], []])
      expect((await box.json('mst', '--depth', '0'))[0].cid).toBe((await box.json('info', server)).data)
    }
    return { box, account, proxy, servers, library, waits, expectInSync }
  }

  test('pull, edit, push with a kill in the middle, push again, pull', async () => {
    const { box, account, proxy, servers, expectInSync } = await pulled(
      Object.fromEntries(Object.keys(notes(1000)).map((key, n) => [key, note('', { n })])),
      async ({ method, number, forward }) => {
        if (method === 'applyWrites' && number === 2) {
          return forward().then(() => pushing.child.kill('SIGKILL'))
        }
      },
    )
    await box.ok('delete', NOTE, '--where', 'n<450', '--yes')
    await box.ok('patch', NOTE, '{"text":"patched"}', '--where', 'n>=950', '--yes')
    await box.ok('put', NOTE, 'scratch', '{}', '--ttl', '1h')
    expect(await box.fails(2, 'push', ...servers)).toMatch(
      /0 creates, 50 updates, 450 deletes; 550 rate-limit points[^]*--yes/,
    )

    const pushing = box.start(['push', '--yes', ...servers])
    expect((await pushing.done).signal).toBe('SIGKILL')
    expect(await box.json('status')).toHaveLength(300)
    await account.put(`${NOTE}/meanwhile`, note('from another device'))
    expect(await box.json('push', '--yes', ...servers)).toEqual({ created: 0, updated: 0, deleted: 100 })
    expect(proxy.count('applyWrites')).toBe(3)

    expect(await box.json('pull', ...servers)).toMatchObject({ downloaded: false })
    await box.ok('delete', NOTE, 'scratch')
    await expectInSync()
    expect([await box.ok('list', '--count'), await box.json('get', NOTE, 'meanwhile')]).toEqual([
      '551\n',
      note('from another device'),
    ])
    await box.ok('verify')
    expect(
      [box.read('repobase.db'), ...proxy.calls.map((call) => call.body)].some((bytes) =>
        bytes.includes(PASSWORD),
      ),
    ).toBe(false)
  })

  test('a pull downloads only when the server has moved, and keeps local edits', async () => {
    const { box, account, proxy, servers } = await pulled(notes(3))
    await box.ok('delete', NOTE, 'n0')
    expect(await box.json('pull', ...servers)).toMatchObject({ downloaded: false })
    await account.put(`${NOTE}/n1`, note('theirs'))
    expect(await box.json('pull')).toMatchObject({ downloaded: true, updated: 1, created: 0 })
    expect(proxy.count('getRepo')).toBe(1)
    await box.ok('push', '--yes', ...servers)
    expect(await box.fails(4, 'undo', '--yes')).toMatch(/a push has built on it.*by its id/)
    expect(await box.json('undo', '2')).toMatchObject({ created: 1 })
    await box.ok('pull')
    expect(await box.json('pull')).toMatchObject({ downloaded: false })
    await box.fails(4, 'pull', (await network.createAccount()).did, ...servers)
  })

  test('a server that is only remembered gets no token', async () => {
    const { box, account, proxy, servers } = await pulled(notes(3))
    await box.ok('pull', ...servers)
    await account.call('server.deactivateAccount', {})
    await box.fails(5, 'pull', '--plc', network.plc)
    expect(proxy.calls.filter(({ token }) => token)).toEqual([])
  })

  test('the owner pulls a deactivated account, and no session outlives its command', async () => {
    const { box, account, proxy, servers } = await pulled(notes(3))
    await box.ok('delete', NOTE, 'n0')
    await box.ok('push', '--yes', ...servers)
    await account.call('server.deactivateAccount', {})
    const fresh = ['pull', account.did, ...servers, '--db', box.path('fresh.db')]
    expect(await box.fails(5, ...fresh, { env: { ATP_PASSWORD: '' } })).toMatch(/deactivated[^]*ATP_PASSWORD/)
    expect(await box.json(...fresh)).toMatchObject({ created: 2 })

    const tokens = proxy.calls.filter(({ method }) => method === 'deleteSession').map((call) => call.token)
    expect(tokens).toHaveLength(2)
    for (const authorization of tokens) {
      const url = `${network.pds}/xrpc/com.atproto.server.refreshSession`
      expect((await fetch(url, { method: 'POST', headers: { authorization } })).status).toBe(400)
    }
  })

  test('a cut download is tried again, whether or not the connection says so', async () => {
    const { account, library, proxy } = await pulled(
      notes(50),
      async ({ method, number, forward, response }) => {
        if (method !== 'getRepo' || number > 2) return
        const half = (await forward()).bytes.subarray(0, 2000)
        return number === 1 ? response.write(half, () => response.destroy()) : response.end(half)
      },
    )
    await account.put(`${NOTE}/new`, note('new'))
    expect([await library(pull), proxy.count('getRepo')]).toMatchObject([{ created: 1 }, 3])
  })

  test('a key changed on both sides stops the push before anything is sent', async () => {
    const { box, account, proxy, servers, expectInSync } = await pulled(notes(3))
    await box.ok('delete', NOTE, 'n0', 'n1')
    await account.put(`${NOTE}/n1`, note('theirs'))
    expect(await box.fails(4, 'push', '--yes', ...servers)).toMatch(/n1[^]*pull --ours/)
    expect(proxy.count('applyWrites')).toBe(0)
    await box.ok('pull', '--ours', ...servers)
    await box.ok('push', '--yes', ...servers)
    await expectInSync()
  })

  test('a write that slips in between batches is not overwritten', async () => {
    const { box, account, library } = await pulled(notes(450), async ({ method, number }) => {
      if (method === 'applyWrites' && number === 2) await account.put(`${NOTE}/unrelated`, note(''))
      if (method === 'applyWrites' && number === 4) await account.put(`${NOTE}/n449`, note('theirs'))
    })
    await box.ok('delete', NOTE, '--all', '--yes')
    await expect(library(push)).rejects.toMatchObject({
      code: 'conflict',
      message: expect.stringMatching(/n449[^]*400 of 450 writes/),
    })
    expect(await box.ok('list', '--count', '--db', box.write('server.car', await account.car()))).toBe('51\n')
  })

  test('a push waits out 429, refreshes its token, and asks what became of a lost answer', async () => {
    const { box, library, proxy, waits, expectInSync } = await pulled(
      {},
      async ({ method, number, forward, response }) => {
        if (method !== 'applyWrites') return
        if (number === 1) {
          return sendJson(response, { error: 'RateLimitExceeded' }, 429, { 'retry-after': '90' })
        }
        if (number === 2) return sendJson(response, { error: 'ExpiredToken' }, 400)
        if (number === 3) return forward().then(() => response.destroy())
        if (number === 4) return response.writeHead(502).end()
        if (number === 5) {
          return response
            .writeHead(200, { 'ratelimit-remaining': '1', 'retry-after': '600' })
            .end((await forward()).bytes)
        }
      },
    )
    await box.ok('import', '-', { stdin: JSON.stringify(notes(500)) })
    expect(await library(push)).toMatchObject({ created: 500 })
    expect([waits, proxy.count('applyWrites'), proxy.count('refreshSession')]).toEqual([
      [90_000, 250, 600_000],
      6,
      1,
    ])
    await expectInSync()
  })

  test('batches are split when the server answers 413', async () => {
    const { box, library, proxy, expectInSync } = await pulled({}, ({ body, response }) =>
      body.length > 100_000 ? response.writeHead(413).end() : undefined,
    )
    for (let n = 0; n < 30; n++) await box.ok('create', NOTE, JSON.stringify({ text: 'x'.repeat(40_000) }))
    await library(push)
    expect(Math.max(...proxy.calls.map(({ body }) => body.length))).toBeLessThanOrEqual(1_000_000)
    await expectInSync()
  })

  test('an edit made during a push stays pending, and the next push sends it', async () => {
    const { box, library, expectInSync } = await pulled(notes(1), async ({ method, number }) => {
      if (method === 'applyWrites' && number === 1) await box.ok('undo')
    })
    await box.ok('put', NOTE, 'n0', '{}')
    await library(push)
    expect(await box.json('status')).toMatchObject([{ action: 'update' }])
    await library(push)
    await expectInSync()
  })

  test('the plan names the blobs that will be dropped, and a moved blob survives', async () => {
    const { box, account, servers, expectInSync } = await pulled({})
    const upload = async (text) =>
      (await account.call('repo.uploadBlob', Buffer.from(text), 'text/plain')).blob
    const [dropped, moved, shared] = [await upload('a'), await upload('b'), await upload('c')]
    await account.fill({
      [`${NOTE}/a`]: note('', { blobs: [dropped, moved, shared] }),
      [`${NOTE}/b`]: note('', { shared }),
      ...notes(250),
    })
    await box.ok('pull', ...servers)
    await box.ok('delete', NOTE, 'a')
    await box.ok('patch', NOTE, '{"n":1}', '--grep', 'note ', '--yes')
    await box.ok('put', NOTE, 'z', JSON.stringify({ moved }))
    expect(await box.json('push', '--dry-run', ...servers)).toMatchObject({
      created: 1,
      updated: 250,
      deleted: 1,
      droppedBlobs: [dropped.ref.$link],
    })
    await box.ok('push', '--yes', ...servers)
    await expectInSync()
    expect((await account.call(`sync.listBlobs?did=${account.did}`)).cids.sort()).toEqual(
      [moved.ref.$link, shared.ref.$link].sort(),
    )
  })

  test('a refused record is named, whether the plan or only the server knows', async () => {
    const { box, proxy, servers } = await pulled({})
    await box.ok('put', NOTE, 'float', JSON.stringify(note(1.5)), '--no-validate')
    expect(await box.fails(2, 'push', '--yes', ...servers)).toMatch(
      /would refuse com.example.note\/float \(text is a float/,
    )
    expect(proxy.count('applyWrites')).toBe(0)
    await box.ok('undo')
    await box.ok('import', '-', { stdin: JSON.stringify(notes(5)) })
    // The server has a schema for this collection, and the plan has none.
    await box.ok('put', 'com.germnetwork.declaration', 'self', '{}')
    expect(await box.fails(5, 'push', '--yes', ...servers)).toMatch(
      /com.germnetwork.declaration\/self was refused[^]*5 of 6 writes/,
    )
    expect(
      await box.fails(5, 'push', '--yes', ...servers, { env: { ATP_PASSWORD: 'a wrong password' } }),
    ).toMatch(/refused the login/)
  })

  test('importRepo accepts a CAR that we signed', async () => {
    const { box, account } = await pulled(notes(300))
    await box.ok('delete', NOTE, '--grep', 'note 1', '--yes')
    await box.ok('put', NOTE, 'new', '{}')
    await box.ok('export', box.path('signed.car'), '--signing-key', box.write('key', KEY_HEX))
    await account.call('repo.importRepo', box.read('signed.car'), 'application/vnd.ipld.car')
    expect(await box.json('diff', box.write('server.car', await account.car()))).toEqual([])
    expect(
      (await account.call(`repo.getRecord?repo=${account.did}&collection=${NOTE}&rkey=new`)).value,
    ).toEqual({ $type: NOTE })
  })

  test("a running PDS's store.sqlite is a source, and is left as it was", async () => {
    const { box, account } = await pulled(notes(20))
    await account.put(`${NOTE}/n01`, note('changed'))
    const store = join(
      network.folder,
      readdirSync(network.folder, { recursive: true }).find((name) =>
        name.endsWith(`${account.did}/store.sqlite`),
      ),
    )
    const before = readFileSync(store)
    const document = box.write('did.json', await (await fetch(`${network.plc}/${account.did}`)).text())
    expect(await box.json('verify', store, '--did-doc', document)).toMatchObject({
      ok: true,
      signature: 'valid',
      records: 20,
    })
    expect(await box.json('list', '--db', store)).toHaveLength(20)
    expect(await box.json('diff', store)).toMatchObject([{ action: 'update', rkey: 'n01' }])
    expect(await box.json('import', store)).toEqual({ created: 0, updated: 1, deleted: 0 })
    await box.fails(2, 'put', NOTE, 'a', '{}', '--db', store)
    expect(readFileSync(store).equals(before)).toBe(true)
  })
})
