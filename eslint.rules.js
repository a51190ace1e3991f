// The rules that keep the layout of docs/architecture.md. eslint.config.js turns them on.
import { readFileSync, statSync } from 'node:fs'
import { dirname, relative, resolve, sep } from 'node:path'
import ts from 'typescript'

function targetOf(file, specifier) {
  return specifier.startsWith('.') ? resolve(dirname(file), specifier.replace(/\.js$/, '.ts')) : undefined
}

/** The project's files that a text imports: statically, dynamically or only for their types. */
function importsIn(file, text) {
  return ts
    .preProcessFile(text)
    .importedFiles.map(({ fileName, pos }) => ({ target: targetOf(file, fileName), offset: pos }))
    .filter(({ target }) => target)
}

/** A rule that judges each import. `complain` gives a message, or nothing. */
function importRule(complain) {
  return {
    meta: { schema: false },
    create: (context) => ({
      Program() {
        const { filename, sourceCode } = context
        for (const { target, offset } of importsIn(filename, sourceCode.text)) {
          const message = complain(target, context)
          if (message) context.report({ message, loc: sourceCode.getLocFromIndex(offset) })
        }
      },
    }),
  }
}

/** Its options are the layers, from the top. Each is a list of folders that do not know each other. */
const layers = importRule((target, { cwd, filename, options }) => {
  const folderOf = (file) => relative(resolve(cwd, 'src'), file).split(sep)[0]
  const depthOf = (folder) => options.findIndex((layer) => layer.includes(folder))
  const from = folderOf(filename)
  const to = folderOf(target)
  if (from === to) return undefined
  if (depthOf(from) < 0) return `${from} is in no layer of eslint.config.js.`
  return depthOf(to) > depthOf(from)
    ? undefined
    : `${from} may import only from the layers below it, not ${to}.`
})

const scanned = new Map()

function targetsOf(file) {
  const modified = statSync(file, { throwIfNoEntry: false })?.mtimeMs
  if (modified === undefined) return []
  if (scanned.get(file)?.modified !== modified) {
    const targets = importsIn(file, readFileSync(file, 'utf8')).map(({ target }) => target)
    scanned.set(file, { modified, targets })
  }
  return scanned.get(file).targets
}

/** The shortest chain of imports from one file to another. */
function chainBetween(start, goal) {
  const chains = new Map([[start, [start]]])
  for (const [file, chain] of chains) {
    if (file === goal) return chain
    for (const next of targetsOf(file)) {
      if (!chains.has(next)) chains.set(next, [...chain, next])
    }
  }
  return undefined
}

const noCircles = importRule((target, { cwd, filename }) => {
  const chain = chainBetween(target, filename)
  return chain && `An import circle: ${[filename, ...chain].map((file) => relative(cwd, file)).join(' > ')}`
})

const CLI_WORDS = /(?<![\w-])--[a-z][a-z-]+|["'`]repobase [a-z]+/

/** History names a change set by the command that would make it. */
const isForHistory = (node) => /^(command|describe)/.test((node.key ?? node.id)?.name ?? '')

const noCliWords = {
  create(context) {
    const check = (node, text) => {
      const [words] = CLI_WORDS.exec(text) ?? []
      if (!words || context.sourceCode.getAncestors(node).some(isForHistory)) return
      const message = `The library does not know ${words}. Give the error a reason, and word the step in the CLI.`
      context.report({ node, message })
    }
    return {
      Literal: (node) => check(node, typeof node.value === 'string' ? node.value : ''),
      TemplateElement: (node) => check(node, node.value.cooked ?? ''),
    }
  },
}

export default { rules: { layers, 'no-circles': noCircles, 'no-cli-words': noCliWords } }
