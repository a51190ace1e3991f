import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { note, NOTE, notes } from '../support/cars.js'
import { captureFrames, frameOf, link, readFrame } from '../support/frames.js'
import { hasPds, startPds } from '../support/pds.js'
import { lacking } from '../support/programs.js'
import { sandbox } from '../support/sandbox.js'

describe.skipIf(lacking('the reference PDS', hasPds))('the frames of the reference PDS', () => {
  let network, account, frames, older, newer, plcLog
  /** Where the commits of a batch and of one delete are among the frames. */
  let batch, deletion

  beforeAll(async () => {
    network = await startPds()
    account = await network.createAccount()
    const other = await network.createAccount()
    const write = (...writes) =>
      account.call('repo.applyWrites', {
        repo: account.did,
        writes: writes.map(([action, rkey, text]) => ({
          $type: `com.atproto.repo.applyWrites#${action}`,
          collection: NOTE,
          rkey,
          value: text && note(text),
        })),
      })
    await account.fill(notes(200))
    older = await account.car()
    await write(['create', 'new', 'first'])
    await other.put(`${NOTE}/new`, note('of another'))
    await account.call('identity.updateHandle', { handle: 'renamed.test' })
    await write(['update', 'new', 'second'])
    await account.call('server.deactivateAccount', {})
    await account.call('server.activateAccount', Buffer.alloc(0))
    await write(['create', 'more', 'added'], ['update', 'n007', 'changed'], ['delete', 'n100'])
    await write(['delete', 'n050'])
    await write(['create', 'twin', 'note 9'])
    newer = await account.car()
    frames = await captureFrames(network, account)
    plcLog = await (await fetch(`${network.plc}/${account.did}/log/audit`)).text()
    const indexOf = (key) => frames.findLastIndex((frame) => readFrame(frame).body.ops?.[0]?.path === key)
    batch = indexOf(`${NOTE}/more`)
    deletion = indexOf(`${NOTE}/n050`)
  }, 60_000)
  afterAll(() => network?.stop())

  async function verdictOn(list, ...args) {
    const { status, out } = await sandbox().cli('verify', '-', '--json', ...args, {
      stdin: Buffer.concat(list),
    })
    return { status, ...JSON.parse(out) }
  }

  test('all verify, and their signatures hold with each form of the key', async () => {
    const read = frames.map(readFrame)
    expect(new Set(read.map(({ type }) => type))).toEqual(
      new Set(['#commit', '#identity', '#account', '#sync']),
    )
    expect(read.some(({ body }) => body.ops?.length === 200)).toBe(true)
    const commits = read.filter(({ body }) => body.blocks).length
    expect(await verdictOn(frames)).toMatchObject({ status: 0, problems: [], notes: [], commits })

    const box = sandbox()
    const documents = [
      plcLog,
      await (await fetch(`${network.plc}/${account.did}/log`)).text(),
      await (await fetch(`${network.plc}/${account.did}/data`)).text(),
      JSON.stringify(await account.call(`repo.describeRepo?repo=${account.did}`)),
    ]
    for (const document of documents) {
      const verdict = await verdictOn(
        frames,
        '--did',
        account.did,
        '--did-doc',
        box.write('key.json', document),
      )
      expect(verdict).toMatchObject({ status: 0, signature: 'valid' })
    }
  })

  const changing = (index, change) => (body) => Object.assign(body.ops[index], change(body))
  test.for([
    ['a create left out', 'more', (body) => body.ops.splice(0, 1)],
    ['an update left out', 'n007', (body) => body.ops.splice(1, 1)],
    ['a delete left out', 'n100', (body) => body.ops.splice(2, 1)],
    ['a create added', 'n999', (body) => body.ops.push({ ...body.ops[0], path: `${NOTE}/n999` })],
    ['a delete added', 'n100a', (body) => body.ops.push({ ...body.ops[2], path: `${NOTE}/n100a` })],
    ['another record', 'more', changing(0, (body) => ({ cid: body.ops[1].cid }))],
    ['another prev', 'n007', changing(1, (body) => ({ prev: body.ops[2].prev }))],
    ['an update as a create', 'n007', changing(1, () => ({ action: 'create', prev: undefined }))],
    ['a wrong prevData', 'more', (body) => (body.prevData = link(body.commit.$link))],
    ['another rev', 'more', (body) => (body.rev = body.since)],
    ['another repo', 'more', (body) => (body.repo = 'did:web:other.example')],
  ])('%s fails, and names the seq and the key', async ([, rkey, alter]) => {
    const { body } = readFrame(frames[batch])
    alter(body)
    const { status, problems } = await verdictOn(frames.with(batch, frameOf('#commit', body)))
    expect(status).toBe(1)
    expect(problems.map(({ kind }) => kind)).toEqual(problems.map(() => 'operation'))
    for (const { place } of problems) expect(place).toContain(`seq ${body.seq}, ${NOTE}/${rkey}`)
  })

  test('a commit that is missing is noted, and one that is repeated is not', async () => {
    const [before, after] = [deletion - 1, deletion + 1].map((index) => readFrame(frames[index]).body.seq)
    const { notes } = await verdictOn(frames.toSpliced(deletion, 1))
    expect(notes).toEqual([
      expect.stringContaining(`${account.did}: seq ${after} does not follow on from seq ${before}`),
    ])
    expect(await verdictOn([...frames, ...frames.slice(3)])).toMatchObject({ status: 0, notes: [] })
  })

  test('replayed onto the older CAR, they give a proven repo that exports the newer one', async () => {
    const box = sandbox()
    await box.ok('import', box.write('older.car', older))
    const later = frames.slice(frames.findIndex((frame) => readFrame(frame).body.ops?.length === 200) + 1)
    await box.ok('import', box.write('capture', Buffer.concat(later)), '--did', account.did)
    expect(await box.json('log')).toHaveLength(2)
    const { data, rev, commit } = await box.json('info', box.write('newer.car', newer))
    expect(await box.json('info')).toMatchObject({ proven: true, rev, commit })
    expect(await box.json('export', box.path('out.car'))).toMatchObject({ data, rev, reused: true })
    expect(await box.cids('--db', box.path('out.car'))).toEqual(await box.cids('--db', box.path('newer.car')))
  })

  test('without one of them, the rest are taken as events', async () => {
    const box = sandbox()
    await box.ok('import', box.write('older.car', older))
    await box.ok('import', box.write('capture', frames[batch]))
    expect(await box.json('info')).toMatchObject({ proven: false })
    expect(await box.json('get', NOTE, 'n007')).toEqual(note('changed'))
    expect(await box.json('tombstones')).toMatchObject([{ rkey: 'n100' }])
    expect(await box.json('status')).toEqual([])
  })

  test('its answers to getRecord prove a record present or absent', async () => {
    const box = sandbox()
    for (const [rkey, proof] of [
      ['n007', 'present'],
      ['n050', 'absent'],
    ]) {
      const car = await account.call(`sync.getRecord?did=${account.did}&collection=${NOTE}&rkey=${rkey}`)
      const args = [
        '--record',
        `at://${account.did}/${NOTE}/${rkey}`,
        '--did-doc',
        box.write('log.json', plcLog),
      ]
      expect(await box.json('verify', box.write('proof.car', car), ...args)).toMatchObject({
        proof,
        signature: 'valid',
      })
    }
  })
})
