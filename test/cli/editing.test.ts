import { readFileSync, rmSync } from 'node:fs'
import { dirname } from 'node:path'
import { describe, expect, test } from 'vitest'
import { DAY } from '../../src/base/time.js'
import { carOf, DID, note, NOTE, notes } from '../support/cars.js'
import { BIN } from '../support/programs.js'
import { sandbox } from '../support/sandbox.js'

async function imported(count = 30) {
  const box = sandbox()
  await box.ok('import', box.write('a.car', await carOf(notes(count))))
  return box
}

const lines = (...rows) => rows.map((row) => JSON.stringify(row)).join('\r\n')

test('a patch merges objects, removes nulls and replaces the rest', async () => {
  const box = sandbox()
  await box.ok('put', NOTE, 'a', '{"a":{"b":1,"c":2},"list":[1,2],"gone":1}')
  await box.ok('patch', NOTE, 'a', '{"a":{"b":null,"__proto__":{"d":3}},"list":[null],"gone":null}')
  expect(await box.ok('get', NOTE, 'a')).toBe(
    '{"a":{"c":2,"__proto__":{"d":3}},"list":[null],"$type":"com.example.note"}\n',
  )
  await box.fails(3, 'patch', NOTE, 'b', '{}')
})

test.for([
  [['delete', NOTE, '--grep', 'note 1'], 11],
  [['patch', NOTE, '{"text":"note 1"}', '--grep', 'note 1'], 10],
])('%j needs --yes, previews what it then does, and is undone as one', async ([args, count]) => {
  const box = await imported()
  const before = await box.cids()
  expect(await box.fails(2, ...args)).toMatch(new RegExp(`${count} records.*--yes`))
  const preview = await box.json(...args, '--dry-run')
  expect(await box.cids()).toEqual(before)
  expect(await box.json(...args, '--yes')).toHaveLength(count)
  expect([await box.json('diff', box.path('a.car')), await box.json('status')]).toEqual([preview, preview])
  expect((await box.json('undo')).command).toBe(`${args[0]} ${NOTE} --grep 'note 1'`)
  expect([await box.cids(), await box.json('status')]).toEqual([before, []])
})

test('a bulk patch that one record cannot take changes none', async () => {
  const box = await imported(700)
  await box.ok('put', NOTE, 'z', JSON.stringify({ text: 'x'.repeat(999_900) }))
  expect(
    await box.fails(2, 'patch', NOTE, JSON.stringify({ more: 'x'.repeat(200) }), '--all', '--yes'),
  ).toMatch(/com.example.note\/z is refused/)
  expect(await box.json('status')).toHaveLength(1)
})

test('a terminal is asked, and its answer covers only what it was shown', async () => {
  const box = await imported()
  const remove = (answer) => box.cli('delete', NOTE, '--all', { columns: 80, answer })
  expect(await remove(() => '')).toMatchObject({
    status: 2,
    questions: [`Delete 30 records of ${NOTE}? [y/N] `],
  })
  expect((await remove(() => box.ok('put', NOTE, 'late', '{}').then(() => 'y'))).status).toBe(4)
  expect(await box.ok('list', '--count')).toBe('31\n')
  expect((await remove(() => 'Yes')).out).toMatch(/Deleted 31 records/)
})

describe('apply', () => {
  const write = (action, rkey, more) => ({ action, collection: NOTE, rkey, ...more })

  test('makes all of its writes, later ones seeing earlier ones', async () => {
    const box = await imported()
    const { version } = await box.json('get', NOTE, 'n02', '--meta')
    const stdin = lines(
      write('create', 'new', { record: { a: 1 } }),
      write('Patch', 'new', { record: { b: 2 } }),
      write('delete', 'n01'),
      write('update', 'n02', { record: {}, ifVersion: version }),
      write('put', 'brief', { record: {}, ttl: '1m' }),
    )
    expect(await box.json('apply', '-', { stdin })).toEqual({ created: 2, updated: 1, deleted: 1 })
    expect(await box.json('get', NOTE, 'new')).toEqual({ $type: NOTE, a: 1, b: 2 })
    expect(await box.json('undo')).toMatchObject({ created: 1, updated: 1, deleted: 2 })
  })

  test.for([
    [4, write('put', 'n01', { record: {}, ifVersion: 999 })],
    [4, write('create', 'n01', { record: {} })],
    [3, write('update', 'none', { record: {} })],
    [2, write('put', 'n01', { record: {}, ifversion: 999 })],
    [2, write('put', 'n01', { record: {}, ifVersion: '1' })],
    [2, write('upsert', 'n01', { record: {} })],
    [2, write('put', 'n01', { record: { n: 0.5 } })],
    [2, write('delete')],
  ])('or none, with exit %i and the line, for %j', async ([status, bad]) => {
    const box = await imported()
    expect(
      await box.fails(
        status,
        'apply',
        box.write('writes', `${lines(write('delete', 'n00'))}\n\n${lines(bad)}`),
      ),
    ).toMatch(/writes, line 3: /)
    expect(await box.json('status')).toEqual([])
  })

  test('a row of scratch stays scratch when it is put back, unless it is given a ttl', async () => {
    const box = sandbox()
    await box.ok('put', NOTE, 'draft', '{"text":"private"}', '--ttl', '1h')
    const [row] = await box.json('list')
    const input = (fields) => ({ stdin: JSON.stringify({ ...row, ...fields }) })
    await box.ok('apply', '-', input({ action: 'put' }))
    await box.ok('apply', '-', input({ action: 'create', rkey: 'copy' }))
    expect((await box.json('list')).map(({ expiresAt }) => expiresAt)).toEqual([row.expiresAt, row.expiresAt])
    await box.ok('apply', '-', input({ action: 'delete', rkey: 'copy' }))
    await box.fails(2, 'apply', '-', input({ action: 'put', expiresAt: 'soon' }))

    box.clock.advance(DAY)
    expect(await box.fails(2, 'apply', '-', input({ action: 'put' }))).toMatch(/line 1.*lapsed/)
    await box.ok('apply', '-', input({ action: 'put', ttl: 0 }))
    expect(await box.json('list')).toEqual([{ ...row, expiresAt: undefined }])
    expect(await box.json('tombstones')).toMatchObject([{ rkey: 'copy' }])
  })

  test('takes the body of an applyWrites', async () => {
    const box = await imported()
    const call = (action, more) => ({
      $type: `com.atproto.repo.applyWrites#${action}`,
      collection: NOTE,
      ...more,
    })
    const writes = [
      call('create', { value: note('x') }),
      call('create', { value: note('y') }),
      call('delete', { rkey: 'n00' }),
    ]
    await box.fails(4, 'apply', '-', { stdin: JSON.stringify({ repo: 'did:web:other.example', writes }) })
    expect(await box.json('apply', '-', { stdin: JSON.stringify({ repo: DID, writes }, null, 2) })).toEqual({
      created: 2,
      updated: 0,
      deleted: 1,
    })
  })
})

describe('edit', () => {
  const editor = (box, script) => ({
    env: { EDITOR: 'false', VISUAL: `sh '${box.write('my editor.sh', script)}'` },
  })
  const keptText = (message) => {
    const [, path] = /kept in (.*)/.exec(message)
    const text = readFileSync(path, 'utf8')
    rmSync(dirname(path), { recursive: true })
    return text
  }

  test('stores what the editor leaves, and nothing if that is the same', async () => {
    const box = await imported()
    await box.ok('edit', NOTE, 'n01', editor(box, 'true'))
    expect(await box.json('log')).toHaveLength(1)
    await box.ok('edit', NOTE, 'n01', editor(box, `echo '{"text":"edited"}' > "$1"`))
    expect(await box.json('get', NOTE, 'n01')).toEqual(note('edited'))
  })

  test('keeps the text when it is refused, or the record changed meanwhile', async () => {
    const box = await imported()
    expect(
      keptText(await box.fails(2, 'edit', NOTE, 'n01', editor(box, `echo '{"my words' > "$1"`))),
    ).toContain('my words')
    const racing = `echo '{"text":"my words"}' > "$1"; '${process.execPath}' '${BIN}' put ${NOTE} n01 '{"text":"theirs"}' > /dev/null`
    expect(keptText(await box.fails(4, 'edit', NOTE, 'n01', editor(box, racing)))).toContain('my words')
    expect(await box.json('get', NOTE, 'n01')).toEqual(note('theirs'))
  })
})

describe('history', () => {
  test('log names each change set, for the repo or for one record', async () => {
    const box = await imported()
    await box.ok('put', NOTE, 'n01', '{}')
    await box.ok('delete', NOTE, 'n02')
    await box.ok('undo')
    expect(
      (await box.json('log')).map(({ id, command, undone }) => [id, command.split(' ')[0], undone]),
    ).toEqual([
      [4, 'undo', false],
      [3, 'delete', true],
      [2, 'put', false],
      [1, 'import', false],
    ])
    const [put, first] = await box.json('log', NOTE, 'n01')
    expect([put.id, first.id, first.oldCid, first.newCid]).toEqual([2, 1, null, put.oldCid])
  })

  test('a first import keeps no copies, and undoing it leaves nothing for a push', async () => {
    const box = await imported(2000)
    expect(
      (await box.json('kv', 'scan', '__repobase__/history/')).reduce((sum, { size }) => sum + size, 0),
    ).toBeLessThan(1000)
    await box.ok('delete', NOTE, 'n0001')
    await box.ok('undo')
    expect(await box.fails(2, 'undo')).toMatch(/undo "import .*--yes/)
    await box.ok('undo', '--yes')
    expect(await box.json('kv', 'scan')).toEqual([])
    await box.fails(3, 'undo')
  })

  test('an undone create leaves a tombstone, and undo never overwrites what bypassed it', async () => {
    const box = await imported()
    await box.ok('put', NOTE, 'new', '{}')
    await box.ok('undo')
    expect([await box.json('tombstones'), await box.json('status')]).toMatchObject([[{ rkey: 'new' }], []])
    const bypass = () =>
      box.ok('kv', 'put', `${NOTE}/n01`, '--force', '--content-type', 'repobase/record', {
        stdin: Buffer.of(0xa0),
      })
    box.clock.advance(1)
    await bypass()
    expect(await box.fails(4, 'undo', '--yes')).toMatch(/n01 has changed since/)
    await box.ok('put', NOTE, 'n01', '{}')
    await bypass()
    await box.fails(4, 'undo')
  })

  test('restore undeletes for 30 days, and status outlives history', async () => {
    const box = await imported()
    const before = await box.cids()
    await box.ok('delete', NOTE, 'n01', 'n02')
    await box.ok('delete', NOTE, 'n01')
    box.clock.advance(30 * DAY - 1)
    expect((await box.json('restore', NOTE, 'n01')).cid).toBe(before[`${NOTE}/n01`])
    await box.fails(4, 'restore', NOTE, 'n01')
    box.clock.advance(1)
    await box.fails(3, 'restore', NOTE, 'n02')
    expect([await box.json('log'), await box.json('status')]).toMatchObject([
      [{ command: `restore ${NOTE}/n01` }],
      [{ action: 'delete', rkey: 'n02' }],
    ])
  })

  test('after compact, deleted content is nowhere in the file, and pending deletes still wait', async () => {
    const box = await imported()
    await box.ok('put', NOTE, 'secret', JSON.stringify({ text: 'forget this '.repeat(50_000) }))
    await box.ok('put', NOTE, 'brief', '{"text":"forget this"}', '--ttl', '1s')
    await box.ok('delete', NOTE, 'secret', 'n01')
    const { length } = box.read('repobase.db')
    box.clock.advance(DAY)
    await box.fails(2, 'compact')
    expect(await box.json('compact', '--yes', '--tombstones-before', '1h')).toEqual({
      changeSets: 4,
      blobs: 0,
      keptBlobs: 0,
      tombstones: 1,
    })
    expect([
      box.read('repobase.db').includes('forget this'),
      box.read('repobase.db').length < length / 4,
    ]).toEqual([false, true])
    expect([await box.json('log'), await box.json('status')]).toMatchObject([
      [],
      [{ action: 'delete', rkey: 'n01' }],
    ])
    await box.ok('verify')
  })
})
