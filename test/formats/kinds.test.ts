import { existsSync, readdirSync } from 'node:fs'
import { gzipSync } from 'node:zlib'
import { describe, expect, test } from 'vitest'
import { carOf, DID, KEY_HEX, note, NOTE, notes } from '../support/cars.js'
import { sandbox } from '../support/sandbox.js'

const RKEYS = [
  'a:b',
  'a~b',
  'Self',
  'self',
  'SELF',
  '__proto__',
  'constructor',
  '-x',
  'CON',
  'nul.txt',
  '10',
  '9',
  '.',
  '..',
  '.hidden',
  '._x',
  'x'.repeat(512),
  'a b\\c',
  '雨'.repeat(150),
  '%41',
  'a+',
]
const ODD_KEYS = Object.fromEntries(
  [
    ...RKEYS.map((rkey) => `${NOTE}/${rkey}`),
    '../up',
    'constructor/prototype',
    '_commit.json/x',
    'com.example.NOTE/self',
  ].map((key) => [key, note(key)]),
)
const ODD_VALUES = {
  [`${NOTE}/unsorted`]: Buffer.from('a2616201616101', 'hex'),
  [`${NOTE}/text`]: Buffer.from('a1616161ff', 'hex'),
  [`${NOTE}/float`]: note(1.5),
  [`${NOTE}/marker`]: note('', { $deleted: true }),
}
const lines = (...rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join('')
const row = (rkey, text = rkey) => ({ collection: NOTE, rkey, record: note(text) })

async function imported(records) {
  const box = sandbox()
  await box.ok('import', box.write('a.car', await carOf(records)))
  return box
}

test.for(['car', 'ndjson', 'snapshot', 'statebase', 'dir'])(
  'awkward keys and an empty repo survive a round trip as %s',
  async (kind) => {
    for (const records of [ODD_KEYS, {}]) {
      const box = await imported(records)
      const out = box.path(kind === 'ndjson' ? 'out.NDJSON' : 'out')
      await box.ok('export', out, '--as', kind)
      expect(readdirSync(box.folder)).toHaveLength(3)
      await box.ok('import', out, '-n', 'copy')
      expect(await box.cids('-n', 'copy')).toEqual(await box.cids())
      expect(await box.cids('--db', out)).toEqual(await box.cids())
      expect(Object.keys(await box.cids())).toHaveLength(Object.keys(records).length)
    }
  },
)

test('the names in a folder are safe and distinct on Windows and macOS', async () => {
  const box = await imported(ODD_KEYS)
  await box.ok('export', box.path('out/'))
  const paths = readdirSync(box.path('out'), { recursive: true })
  expect(new Set(paths.map((path) => path.toLowerCase())).size).toBe(paths.length)
  for (const name of paths.flatMap((path) => path.split('/'))) {
    expect(name).toMatch(/^(?!(con|nul)(\.|$))[\w.~%+-]{0,254}[^.]$/i)
  }
})

test('odd records keep their root through NDJSON, and formats that cannot hold them write nothing', async () => {
  const box = await imported(ODD_VALUES)
  const rows = await box.json('list')
  expect(rows.map((row) => row.record?.text ?? row.raw)).toEqual([1.5, '', 'oWFhYf8', 'omFiAWFhAQ'])
  await box.ok('import', '-', '-n', 'copy', { stdin: await box.ok('export', '-') })
  const { data } = await box.json(
    'export',
    box.path('b.car'),
    '-n',
    'copy',
    '--signing-key',
    box.write('key', KEY_HEX),
  )
  expect(data).toBe((await box.json('info')).data)

  for (const kind of ['snapshot', 'statebase', 'dir']) {
    expect(await box.fails(2, 'export', box.path('out'), '--as', kind)).toMatch(/cannot hold/)
  }
  expect((await box.cli('export', '-', '--as', 'snapshot')).out).toBe('')
  expect(readdirSync(box.folder).sort()).toEqual(['a.car', 'b.car', 'key', 'repobase.db'])
  await box.fails(2, 'import', '-', { stdin: await box.ok('snapshot') })
})

test('a StateBase map carries tombstones and reserved keys, but never our own state', async () => {
  const box = sandbox()
  const map = {
    [`${NOTE}/a`]: note('a'),
    [`${NOTE}/b`]: { $deleted: true },
    __lease__: 7,
    '__commit__/1': { seq: 1 },
  }
  await box.ok('kv', 'put', '__lease__', '6')
  await box.ok('import', box.write('map.json', JSON.stringify({ ...map, '__repobase__/state': 'bogus' })))
  expect(await box.json('info')).toMatchObject({ records: 1, tombstones: 1 })
  expect(JSON.parse(await box.ok('export', '-', '--as', 'statebase'))).toEqual(map)
  await box.ok('undo', '--yes')
  expect(await box.json('kv', 'scan')).toMatchObject([{ key: '__lease__', value: '6' }])
})

test('NDJSON keeps tombstones, expiry and the DID', async () => {
  const box = await imported(notes(2))
  box.clock.advance(Date.now() - box.clock())
  await box.ok('delete', NOTE, 'n0')
  await box.ok('put', NOTE, 'brief', '{}', '--ttl', '1h')
  const stdin = await box.ok('export', '-')
  await box.ok('import', '-', '-n', 'copy', { stdin })
  expect(await box.json('info', '-n', 'copy')).toMatchObject({
    did: DID,
    rev: null,
    records: 2,
    tombstones: 1,
  })
  box.clock.advance(3_600_000)
  expect(await box.json('list', '-n', 'copy')).toMatchObject([{ rkey: 'n1' }])
  await box.ok('init', '--did', 'did:web:other.example', '-n', 'other')
  await box.fails(4, 'merge', '-', '-n', 'other', { stdin })
})

test('Jetstream events are replayed in time, for one account', async () => {
  const box = sandbox()
  const event = (time_us, operation, rkey, did = DID) => ({
    did,
    time_us,
    kind: 'commit',
    commit: { operation, ...row(rkey, `at ${time_us}`) },
  })
  const stdin = lines(
    { did: DID, kind: 'identity' },
    event(1, 'create', 'a'),
    event(4, 'update', 'a'),
    event(3, 'update', 'a'),
    event(2, 'create', 'b'),
    event(5, 'delete', 'b'),
    event(6, 'create', 'c', 'did:web:other.example'),
  )
  expect(await box.fails(2, 'import', '-', { stdin })).toMatch(/2 accounts[^]*--did/)
  await box.ok('import', '-', '--did', DID, { stdin })
  expect(await box.json('list')).toMatchObject([row('a', 'at 4')])
  expect(await box.json('tombstones')).toMatchObject([{ rkey: 'b' }])
})

describe('input as people bring it', () => {
  const rows = [row('a', '雨 "x": {'), row('b')]
  const listed = (row) => ({ uri: `at://${DID}/${NOTE}/${row.rkey}`, value: row.record })
  const kinds = {
    ndjson: rows,
    rows: [rows],
    snapshot: [{ [NOTE]: { a: rows[0].record, b: rows[1].record } }],
    statebase: [{ [`${NOTE}/a`]: rows[0].record, [`${NOTE}/b`]: rows[1].record }],
    listrecords: [
      { records: rows.map(listed), cursor: 'b' },
      { records: [listed(rows[1])] },
      { records: [] },
    ],
  }

  test.for(Object.keys(kinds))('%s', async (kind) => {
    const box = sandbox()
    const clean = lines(...kinds[kind])
    const pretty = kinds[kind].map((value) => JSON.stringify(value, null, '\t')).join('\n')
    for (const text of [
      clean,
      `\ufeff${clean}`,
      clean.trimEnd(),
      `\n \n${clean.replaceAll('\n', '\r\n\r\n')}`,
      pretty.replaceAll('\n', '\r\n'),
    ]) {
      const path = box.write('my données 雨.JSON', text)
      expect(await box.json('list', '--db', path)).toMatchObject(rows)
      expect((await box.json('info', path)).kind).toBe(kind)
    }
  })

  test('a folder with stray files', async () => {
    const box = sandbox()
    for (const { rkey, record } of rows) {
      box.write(
        `repo/${NOTE}/${rkey}.${rkey === 'a' ? 'JSON' : 'json'}`,
        `\ufeff${JSON.stringify(record, null, 2)}`,
      )
    }
    for (const name of [
      '.DS_Store',
      'README.md',
      '.git/config.json',
      `${NOTE}/a copy.json`,
      `${NOTE}/a.json~`,
      `__MACOSX/${NOTE}/a.json`,
    ]) {
      box.write(`repo/${name}`, 'junk')
    }
    box.write(`repo/${NOTE}/._a.json`, Buffer.from('0005160700', 'hex'))
    box.write('repo/_commit.json', JSON.stringify({ did: DID, version: 3 }))
    expect((await box.cli('import', box.path('repo'))).err).toMatch(/passed over 7 stray files/)
    expect(await box.json('list')).toMatchObject(rows)
  })

  test.for([
    ['UTF-16', Buffer.from(`\ufeff${lines(...rows)}`, 'utf16le'), /UTF-16/],
    ['gzip', gzipSync(lines(...rows)), /gzip/],
    ['zstd', Buffer.from('28b52ffd0458', 'hex'), /zstd/],
    ['xz', Buffer.from('fd377a585a000004', 'hex'), /xz/],
    ['bzip2', 'BZh91AY&SY', /bzip2/],
    ['tar', `${'a.car'.padEnd(257, '\0')}ustar  \0`, /tar archive/],
    ['UTF-32', Buffer.from('fffe00007b000000', 'hex'), /UTF-32/],
    [
      'Latin-1',
      Buffer.from(lines(row('a'), row('b', 'café')), 'latin1'),
      /line 2, column \d+: the text is not UTF-8/,
    ],
    [
      'a repeated record',
      lines(row('a'), row('b'), row('a', 'again')),
      /line 3: duplicate key com.example.note\/a, which is also at .*line 1/,
    ],
    ['a repeated field', '{"a.b.c":{\n"k":{},\n"\\u006b":{}}}', /line 3, column 1: duplicate key "k"/],
    [
      'a broken line',
      `${lines(row('a'))}{"collection":oops}\n${lines(row('b'))}`,
      /line 2, column 15: broken JSON/,
    ],
    ['a cut line', lines(...rows).slice(0, -9), /line 2, column \d+: broken JSON/],
    [
      'a row without a record',
      lines(row('a'), { collection: NOTE, rkey: 'b' }),
      /line 2: .*needs exactly one of/,
    ],
    ['a reserved collection', lines({ ...row('a'), collection: '__repobase__' }), /line 1: .*reserved/],
    ['a huge integer', '{"a.b.c":{"k":{"n":9007199254740993}}}', /a.b.c\/k: n is a number beyond 2\^53/],
    ['deep nesting', '['.repeat(1e6), /nested more than 128 deep/],
    ['other JSON', '{"name":"a package","version":"1"}', /--from/],
    ['a web page', '<!DOCTYPE html>', /web page/],
    ['nothing', '', /empty/],
  ])('%s is refused with its cause, and makes no store', async ([, content, message]) => {
    const box = sandbox()
    expect(await box.fails(2, 'import', box.write('input.json', content))).toMatch(message)
    expect(existsSync(box.db)).toBe(false)
  })
})
