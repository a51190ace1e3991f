import { createHash } from 'node:crypto'
import { readdirSync, readFileSync, renameSync, rmSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest'
import { accountStoresIn } from '../../src/formats/pds/data-folder.js'
import { pullEach } from '../../src/index.js'
import { carOf, didDocument, note, NOTE, notes } from '../support/cars.js'
import { listen, sendJson } from '../support/http.js'
import { alterStore, hasPds, PASSWORD, startPds, startProxy } from '../support/pds.js'
import { initdb, startPostgres } from '../support/postgres.js'
import { lacking } from '../support/programs.js'
import { memoryRepo, sandbox } from '../support/sandbox.js'

test("pulls run a few at a time, and none goes past a server's rate limit", async () => {
  const dids = [...'abcdefghijkl'].map((letter) => `did:plc:${letter.repeat(24)}`)
  const cars = new Map(await Promise.all(dids.map(async (did) => [did, await carOf(notes(1), { did })])))
  const LIMIT = 5
  const seen = { used: 0, refused: 0, open: 0, mostOpen: 0 }
  const pds = await listen((request, response) => {
    if (++seen.used > LIMIT) return sendJson(response, { refusals: ++seen.refused }, 429)
    const headers = { 'ratelimit-remaining': LIMIT - seen.used, 'ratelimit-reset': 4e9 }
    seen.mostOpen = Math.max(seen.mostOpen, ++seen.open)
    setTimeout(() => {
      seen.open--
      response.writeHead(200, headers).end(cars.get(new URL(request.url, pds.url).searchParams.get('did')))
    }, 30)
  })
  const plc = await listen((request, response) =>
    sendJson(response, didDocument(request.url.slice(1), pds.url)),
  )
  onTestFinished(() => [pds, plc].forEach((server) => server.close()))
  const onNotice = vi.fn()
  async function sleep() {
    await expect.poll(() => seen.open).toBe(0)
    await new Promise((resolve) => setTimeout(resolve, 50))
    seen.used = 0
  }
  const outcomes = await pullEach((await memoryRepo()).kv, dids, { plc: plc.url, sleep, onNotice })
  expect(onNotice).toHaveBeenCalledWith(expect.stringContaining(`${new URL(pds.url).host}: the rate limit`))
  expect(outcomes.map(({ did, result }) => [did, result?.created])).toEqual(dids.map((did) => [did, 1]))
  expect(seen.refused).toBe(0)
  expect(seen.mostOpen).toBeGreaterThan(1)
  expect(seen.mostOpen).toBeLessThanOrEqual(4)
})

describe.skipIf(lacking('the reference PDS', hasPds))('with the reference PDS', () => {
  let network
  beforeAll(async () => void (network = await startPds()), 60_000)
  afterAll(() => network.stop())

  async function accountsWithNotes(count) {
    const accounts = []
    while (accounts.length < count) {
      accounts.push(await network.createAccount())
      await accounts.at(-1).fill(notes(3))
    }
    return accounts
  }

  function digestsOfFolder() {
    const files = readdirSync(network.folder, { recursive: true, withFileTypes: true }).filter((item) =>
      item.isFile(),
    )
    const paths = files.map(({ parentPath, name }) => join(parentPath, name))
    // A -shm file is the memory that holds SQLite's locks, which every reader marks, the PDS included.
    const contentOf = (path) => (path.endsWith('-shm') ? '' : readFileSync(path))
    return paths.map((path) => [path, createHash('sha256').update(contentOf(path)).digest('hex')])
  }

  test('no write of the PDS fails while its data folder is verified, and no fault is made up', async () => {
    const [account] = await accountsWithNotes(1)
    const box = sandbox()
    async function replaceBlob(number) {
      const { blob } = await account.call('repo.uploadBlob', Buffer.from(`file ${number}`), 'text/plain')
      await account.put(`${NOTE}/n0`, note('attached', { blob }))
    }
    await replaceBlob(0)
    let isWriting = true
    const writing = (async () => {
      for (let number = 1; number <= 40; number++) await replaceBlob(number)
    })().finally(() => (isWriting = false))
    const verifying = (async () => {
      while (isWriting) {
        expect(await box.json('verify', network.folder)).toMatchObject([{ ok: true, records: 3, notes: [] }])
        await new Promise(setImmediate)
      }
    })()
    await Promise.all([writing, verifying])
  }, 60_000)

  test('verify finds the account that lost a block, a row or a blob, and changes nothing', async () => {
    const [sound, block, row, stale, media] = await accountsWithNotes(5)
    const { blob } = await media.call('repo.uploadBlob', Buffer.from('a picture'), 'image/png')
    await media.put(`${NOTE}/photo`, note('look', { blob }))
    alterStore(
      network,
      block,
      "DELETE FROM repo_block WHERE cid = (SELECT cid FROM record WHERE rkey = 'n1')",
    )
    alterStore(network, row, "DELETE FROM record WHERE rkey = 'n2'")
    alterStore(
      network,
      stale,
      "UPDATE record SET cid = 'x' WHERE rkey = 'n0'; UPDATE record SET uri = uri || 'x' WHERE rkey = 'n1'",
    )
    rmSync(join(network.folder, 'blobs', media.did, blob.ref.$link))

    const box = sandbox()
    const before = digestsOfFolder()
    const { status, out } = await box.cli('verify', network.folder, '--json')
    const imported = await box.cli('import', '--each', network.folder, '--json')
    expect(digestsOfFolder()).toEqual(before)
    expect(status).toBe(1)
    const faultsOf = ({ did }) =>
      JSON.parse(out)
        .find(({ name }) => name === did)
        .problems.map(({ kind, place }) => `${kind} ${place}`)
    expect([sound, block, row, stale, media].map(faultsOf)).toEqual([
      [],
      [`missing ${NOTE}/n1`],
      [`store ${NOTE}/n2`],
      [`store ${NOTE}/n0`, `store ${NOTE}/n1`, `store ${NOTE}/n1x`],
      [`blob ${blob.ref.$link}`],
    ])
    expect(JSON.parse(imported.out).filter(({ error }) => error)).toMatchObject([{ did: block.did }])
    const chosen = await box.json('verify', network.folder, '--did', sound.did)
    expect(chosen).toMatchObject([{ did: sound.did, ok: true }])

    const elsewhere = box.path('blobs')
    renameSync(join(network.folder, 'blobs'), elsewhere)
    expect((await box.cli('verify', network.folder)).err).toContain('1 blob went unchecked')
    expect((await box.cli('verify', network.folder, '--blob-folder', elsewhere)).err).toContain(
      blob.ref.$link,
    )
    renameSync(elsewhere, join(network.folder, 'blobs'))

    rmSync(dirname(accountStoresIn(network.folder).find(({ did }) => did === sound.did).path), {
      recursive: true,
    })
    expect((await box.cli('verify', network.folder)).err).toContain(`${sound.did}: account.sqlite lists it`)
  }, 60_000)

  test.for(['SQLite', 'Postgres'])(
    'a list is pulled, resumed and kept up to date on %s',
    { timeout: 60_000 },
    async (engine, { skip }) => {
      if (engine === 'Postgres' && lacking('PostgreSQL', initdb)) skip()
      const postgres = engine === 'Postgres' ? await startPostgres() : undefined
      onTestFinished(() => postgres?.stop())
      const box = sandbox({
        ATP_PASSWORD: PASSWORD,
        ...(postgres && { REPOBASE_DB: await postgres.createDatabase() }),
      })
      const [ann, bob, away] = await accountsWithNotes(3)
      await away.call('server.deactivateAccount', {})
      const proxy = await startProxy(network.pds)
      const servers = ['--plc', network.plc, '--pds', proxy.url]
      const list = box.write(
        'list.txt',
        `@${ann.handle}\r\nnobody.test\r\n${away.did}\r\n${bob.did}\r\nat://${ann.did}\r\n`,
      )

      expect(await box.fails(2, 'pull', list, ...servers)).toContain('--each')
      const first = await box.cli('pull', '--each', box.path('lost.txt'), list, ...servers)
      expect(first.err).toContain('lost.txt')
      expect(first.status).toBe(1)
      expect(first.err).toContain('nobody.test')
      expect(first.err).toContain(away.did)
      expect(first.err).toContain('Pulled 2 repos: created 6. 2 failed.')
      expect(proxy.count('createSession')).toBe(0)

      await away.call('server.activateAccount', Buffer.alloc(0))
      const downloads = proxy.count('getRepo')
      await box.cli('pull', '--each', '-', ...servers, { stdin: box.read('list.txt') })
      expect(proxy.count('getRepo') - downloads).toBe(1)

      await bob.put(`${NOTE}/new`, note('new'))
      const moved = (await box.json('pull', '-A', ...servers)).filter(({ downloaded }) => downloaded)
      expect(moved).toMatchObject([{ did: bob.did, created: 1 }])

      await ann.call('identity.updateHandle', { handle: `x${ann.handle}` })
      await bob.call('identity.updateHandle', { handle: ann.handle })
      const again = await box.cli('pull', '--each', ann.handle, ...servers)
      expect(again.err).toContain(`${ann.handle} is now the handle of ${bob.did}; the repo of ${ann.did}`)
      expect(await box.ok('sql', '-A', 'select count(distinct did), count(*) from records')).toBe('3\t10\n')
    },
  )
})
