import { spawn } from 'node:child_process'
import {
  chmodSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
} from 'node:fs'
import { dirname, join } from 'node:path'
import { text } from 'node:stream/consumers'
import { expect, onTestFinished, test } from 'vitest'
import { Context } from '../src/cli/runtime/context.js'
import { buildProgram } from '../src/cli/program.js'
import { parseConfig } from '../src/server/index.js'
import { hasPds, PASSWORD, startPds } from './support/pds.js'
import { BIN, findProgram, lacking, ROOT } from './support/programs.js'
import { SCENES, stageBlobs } from './support/scenes.js'
import { sandbox } from './support/sandbox.js'

const page = (name) => readFileSync(join(ROOT, name), 'utf8')
const blocks = (markdown, language) =>
  [...markdown.matchAll(new RegExp(`\`\`\`${language}\\n([^]*?)\`\`\``, 'g'))].map((match) => match[1])

/** A folder with the sample and the package, where `repobase` prints as on a terminal of 80 columns. */
function desk() {
  const box = sandbox({ REPOBASE_DB: '', REPOBASE_FORMAT: 'table', COLUMNS: '80', ATP_PASSWORD: PASSWORD })
  for (const folder of ['docs', 'node_modules']) mkdirSync(box.path(folder))
  for (const name of ['sample.car', 'docs/sample.car']) {
    copyFileSync(join(ROOT, 'docs/sample.car'), box.path(name))
  }
  symlinkSync(ROOT, box.path('node_modules/repobase'))
  const script = `#!/bin/sh\ncase $1 in pull|push) set -- "$@" --plc "$PLC" --pds "$PDS" ;; esac\nexec '${process.execPath}' '${BIN}' "$@"\n`
  chmodSync(box.write('bin/repobase', script), 0o755)

  const shell = (line, env = {}) =>
    text(
      spawn('bash', ['-c', `exec 2>&1; ${line} || echo "failed with $?"`], {
        cwd: box.folder,
        env: { ...box.env, ...env, PATH: `${box.path('bin')}:${box.env.PATH}` },
      }).stdout,
    )

  async function replay(markdown, env) {
    const steps = blocks(markdown, 'console').join('').split(/^\$ /m).slice(1)
    expect(steps.length).toBeGreaterThan(0)
    for (const step of steps) {
      const [, line, shown] = /((?:.*\\\n)*.*)\n([^]*)/.exec(step)
      const printed = await shell(line, env)
      expect(printed, line).not.toContain('failed with')
      expect(printed, line).toMatch(
        new RegExp(`^${shown.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&').replaceAll('…', '[^]*')}$`),
      )
    }
  }
  return { box, shell, replay }
}

test("the README's commands print what it shows", () => desk().replay(page('README.md')))

test('the questions get the answers that are shown', () => desk().replay(page('docs/questions.md')))

test('the guide to edits opens with an example that works', () => desk().replay(page('docs/edits.md')))

test('the guide to many repos works from top to bottom', async () => {
  const { box, shell, replay } = desk()
  await replay(page('docs/many-repos.md'))
  box.write('example.mjs', blocks(page('docs/many-repos.md'), 'js').join('\n'))
  expect(await shell(`'${process.execPath}' example.mjs`)).toMatch(
    /^backups.garden.car 9\n.*'2023', count: 2/,
  )
})

test('the commands of the CLI guide print what it shows', () => desk().replay(page('docs/cli.md')))

const [, ...recipes] = page('docs/recipes.md').split(/^## /m)
for (const recipe of recipes) {
  const [title] = recipe.split('\n')
  const needsPds = title in SCENES
  const lacksJq = recipe.includes('| jq ') && lacking('jq', findProgram('jq'))
  test.skipIf(lacksJq || (needsPds && lacking('the reference PDS', hasPds)))(
    `the recipe "${title}" works`,
    async () => {
      const { box, replay } = desk()
      if (!needsPds) return replay(recipe)
      const network = await startPds()
      onTestFinished(network.stop)
      const account = await network.createAccount()
      await SCENES[title]({ box, network, account })
      await replay(recipe, { HANDLE: account.handle, PLC: network.plc, PDS: network.pds })
    },
  )
}

test.skipIf(lacking('the reference PDS', hasPds) || lacking('jq', findProgram('jq')))(
  'the guide to blobs works from top to bottom',
  async () => {
    const { box, shell, replay } = desk()
    const network = await startPds()
    onTestFinished(network.stop)
    const account = await network.createAccount()
    await stageBlobs({ box, account })
    await replay(page('docs/blobs.md'), { HANDLE: account.handle, PLC: network.plc, PDS: network.pds })
    box.write('example.mjs', blocks(page('docs/blobs.md'), 'js').join('\n'))
    expect(await shell(`'${process.execPath}' example.mjs`)).toBe('2000 bytes\n[]\n')
  },
)

test.for([
  ['README.md', /rkey: 'hello'/],
  ['docs/library.md', /^\w+ First frost.*\ndelete app.bsky.feed.post\/\w+\nFIRST FROST[^]*\ntrue\ncopy 2\n$/],
])('the code in %s runs', async ([name, printed]) => {
  const { box, shell } = desk()
  box.write('example.mjs', blocks(page(name), 'js').join('\n'))
  expect(await shell(`'${process.execPath}' example.mjs`)).toMatch(printed)
})

test('the example configuration is valid', () => {
  expect([
    ...parseConfig(blocks(page('docs/kv-service.md'), 'yaml')[0], 'kv.yaml').namespaces.keys(),
  ]).toEqual(['scratchpad', 'commons', 'results'])
})

test('every link within the manual leads to a file, and to a heading that it has', () => {
  const prose = (name) => page(name).replace(/```[^]*?```/g, '')
  const anchorsOf = (name) =>
    [...prose(name).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    )
  const guides = readdirSync(join(ROOT, 'docs')).filter((name) => name.endsWith('.md'))
  const broken = []
  for (const name of ['README.md', 'CHANGELOG.md', ...guides.map((guide) => `docs/${guide}`)]) {
    for (const [, link] of prose(name).matchAll(/\]\((?!https:)([^)]+)\)/g)) {
      const [file, anchor] = link.split('#')
      const target = file ? join(dirname(name), file) : name
      const leads = existsSync(join(ROOT, target)) && (!anchor || anchorsOf(target).includes(anchor))
      if (!leads) broken.push(`${name}: ${link}`)
    }
  }
  expect(broken).toEqual([])
  for (const guide of guides) expect(page('README.md')).toContain(`(docs/${guide})`)
})

test('every command has an example, and the reference is its help', async () => {
  const box = sandbox()
  const namesOf = (command, words) =>
    command.commands.flatMap((child) => [
      [...words, child.name()],
      ...namesOf(child, [...words, child.name()]),
    ])
  let reference = `# Commands\n\nThis page is made from \`--help\`. [Using the CLI](cli.md) has the rules that commands share, and\n[kv](#kv) lists the global options in full.\n`
  for (const words of [[], ...namesOf(await buildProgram(new Context({})), [])]) {
    const help = await box.ok(...words, '--help')
    expect(help).toContain(`Examples:\n  repobase ${words.join(' ')}`)
    const own = help
      .replace(words.join(' ') === 'kv' ? '' : /Global Options:[^]*?\n\n/, '')
      .replace(words.length > 0 ? /(\nOptions:\n)? {2}-h, --help.*\n/ : '', '')
    reference += `\n## ${words.join(' ') || 'repobase'}\n\n\`\`\`text\n${own}\`\`\`\n`
  }
  await expect(reference).toMatchFileSnapshot('../docs/commands.md')
})
