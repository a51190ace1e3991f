import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { mostGraphemes } from '../../src/atproto/lexicon/graphemes.js'
import { STRING_FORMATS } from '../../src/atproto/lexicon/string-formats.js'
import { BUILT_IN_LEXICONS, cidOf } from '../../src/index.js'
import { ROOT } from '../support/programs.js'
import { seeded } from '../support/random.js'
import { DATA, memoryRepo, noData, sandbox } from '../support/sandbox.js'

const POST = 'app.bsky.feed.post'
const RKEY = '3kpwbj5auc225'
const post = { text: 'hello', createdAt: '2024-01-31T09:00:00Z' }
const json = JSON.stringify
const lexicon = (id, properties) =>
  json({ lexicon: 1, id, defs: { main: { type: 'record', record: { type: 'object', properties } } } })

test('every checked write applies them, and --no-validate does not', async () => {
  const box = sandbox()
  await box.ok('put', POST, RKEY, json(post))
  const long = json({ ...post, text: 'a'.repeat(301) })
  const write = `{"action":"put","collection":"${POST}","rkey":"${RKEY}","record":${long}}`
  const commands = [
    ['put', POST, RKEY, long],
    ['create', POST, long],
    ['patch', POST, RKEY, long],
    ['patch', POST, long, '--all', '--yes'],
    ['apply', box.write('writes.ndjson', write)],
  ]
  for (const command of commands) {
    expect(await box.fails(2, ...command)).toMatch(/text breaks the schema: 301 graphemes[^]*--no-validate/)
  }
  expect(await box.fails(2, 'put', POST, 'first', json(post))).toContain('the rkey breaks the schema')
  expect((await box.json('list')).map(({ record }) => record.text)).toEqual(['hello'])
  for (const command of commands) await box.ok(...command, '--no-validate')
})

test('a patch of many skips a record that it leaves broken', async () => {
  const box = sandbox()
  await box.ok('put', POST, RKEY, json({ $type: POST, text: 'undated' }), '--no-validate')
  const patch = (fields) => box.cli('patch', POST, json(fields), '--all', '--yes')
  expect(await patch({ langs: ['en'] })).toMatchObject({
    status: 0,
    out: '',
    err: expect.stringContaining(RKEY),
  })
  await patch(post)
  expect(await box.json('get', POST, RKEY)).toEqual({ $type: POST, ...post })
})

test('the library applies them where it checks', async () => {
  const repo = await memoryRepo()
  const write = { action: 'put', collection: 'chat.bsky.actor.declaration', rkey: 'self', record: {} }
  await expect(repo.apply([write])).rejects.toThrow('allowIncoming breaks the schema: it is required')
  await expect(repo.putRecord(POST, RKEY, {}, { validate: true })).rejects.toThrow('breaks the schema')
  await repo.putRecord(POST, RKEY, {})
  await repo.apply([{ ...write, collection: 'app.bsky.feed.notYetInvented' }])
})

test('a post is as long as it looks', () => {
  const fits = (text) => BUILT_IN_LEXICONS.problems(POST, RKEY, { ...post, text }).length === 0
  for (const grapheme of ['a', '🌱', 'e\u0301', '🇯🇵']) {
    expect([300, 301].map((count) => fits(grapheme.repeat(count)))).toEqual([true, false])
  }
})

test('graphemes are counted as the segmenter counts them', () => {
  const random = seeded(14)
  const parts = [...'a \r\n\u0301\u200d\u200b\ufe0f\u2028\u0600\u0915\u094d\u093f\u1100\u1161👩🏽❤🇯🇵\u{e0067}']
  for (let round = 0; round < 3000; round++) {
    const text = Array.from({ length: 6 }, () => random.pick(parts)).join('')
    const { length } = [...new Intl.Segmenter().segment(text)]
    expect(mostGraphemes(text), json(text)).toBeGreaterThanOrEqual(length)
  }
  expect(mostGraphemes('👩🏽‍❤️‍👩e\u0301🇯🇵🇯🇵कि')).toBe(5)
})

test('they reach into facets and embeds', () => {
  const facets = [{ index: { byteStart: -1, byteEnd: 4 }, features: [] }]
  const image = { $type: 'blob', ref: { $link: cidOf(Buffer.from('a')) }, mimeType: 'text/plain', size: 1 }
  const embed = { $type: 'app.bsky.embed.images', images: [{ image }] }
  expect(BUILT_IN_LEXICONS.problems(POST, RKEY, { ...post, facets, embed })).toEqual([
    'embed.images.0.alt breaks the schema: it is required',
    'embed.images.0.image breaks the schema: its type must be image/*',
    'facets.0.index.byteStart breaks the schema: -1 is below the minimum of 0',
  ])
})

test('every reference among them leads somewhere', () => {
  const text = readFileSync(join(ROOT, 'dist/lexicons.json'), 'utf8')
  const definitions = JSON.parse(text)
  const refs = []
  JSON.parse(text, (_, value) => {
    if (value.type === 'ref' || value.type === 'union') refs.push(...(value.refs ?? [value.ref]))
    return value
  })
  expect(refs.length).toBeGreaterThan(300)
  expect(refs.filter((ref) => !definitions[ref.includes('#') ? ref : `${ref}#main`])).toEqual([])
  expect(
    ['com.atproto.lexicon.schema', 'app.bsky.embed.images'].map((id) => BUILT_IN_LEXICONS.has(id)),
  ).toEqual([true, false])
})

test('other lexicons can refer to them, or take their place', async () => {
  const box = sandbox()
  box.write(
    'own/pin.json',
    lexicon('com.example.pin', { to: { type: 'ref', ref: 'com.atproto.repo.strongRef' } }),
  )
  box.write('own/post.json', lexicon(POST, { text: { type: 'integer' } }))
  const put = (...args) => ['put', ...args, '--lexicons', box.path('own')]
  expect(await box.fails(2, ...put('com.example.pin', 'a', '{"to":{"uri":"x"}}'))).toMatch(
    /to.cid breaks the schema: it is required; to.uri .* not a valid at-uri/,
  )
  await box.ok(...put(POST, 'any', '{"text":1}'))
  await box.fails(2, ...put('app.bsky.feed.like', RKEY, '{}'))
})

test('verify applies them only with --strict, which also wants a schema for each collection', async () => {
  const box = sandbox()
  await box.ok('put', POST, RKEY, '{"$type":"app.bsky.feed.post","text":"undated"}', '--no-validate')
  await box.ok('put', 'com.example.pin', 'a', '{}')
  const own = ['--lexicons', box.path('own')]
  box.write('own/pin.json', lexicon('com.example.pin', {}))
  const faults = async (...flags) => {
    const { status, out } = await box.cli('verify', '--json', ...flags)
    return [status, ...JSON.parse(out).problems.map(({ kind, place }) => `${kind} ${place}`)]
  }
  expect(await faults()).toEqual([0])
  expect(await faults(...own)).toEqual([0])
  expect(await faults('--strict')).toEqual([1, `schema ${POST}/${RKEY}`, 'schema com.example.pin'])
  expect(await faults('--strict', ...own)).toEqual([1, `schema ${POST}/${RKEY}`])
})

test('a string has its format only if a server would agree', () => {
  const { cid, datetime, language } = STRING_FORMATS
  expect(['placeholder', 'fakecid123', 'bafyreifake', 'z0000000000'].filter(cid)).toEqual([])
  expect(['2024-02-29T00:00:00Z', '2023-02-29T00:00:00Z'].map(datetime)).toEqual([true, false])
  expect(['en-US', 'en_US', 'EN', 'english', 'en-US-'].filter(language)).toEqual(['en-US'])
})

describe.skipIf(noData)('with public data', () => {
  const lines = (name) =>
    readFileSync(join(DATA, `interop/syntax/${name}.txt`), 'utf8')
      .split('\n')
      .filter((line) => line.trim() && !line.startsWith('#'))

  test.for(Object.keys(STRING_FORMATS))("the format %s agrees with the protocol's vectors", (format) => {
    const accepts = STRING_FORMATS[format]
    const name = format.replace('-', '')
    const invalid = [`${name}_syntax_invalid`, ...(name === 'datetime' ? ['datetime_parse_invalid'] : [])]
    expect(lines(`${name}_syntax_valid`).filter((line) => !accepts(line))).toEqual([])
    expect(invalid.flatMap(lines).filter(accepts)).toEqual([])
  })

  test('a real account passes --strict', async () => {
    await sandbox().ok('verify', join(DATA, 'real/bsky-app-newer.car'), '--strict')
  })
})
