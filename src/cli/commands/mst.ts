import { PAGE } from '../../base/limits.js'
import { inert } from '../../base/wording.js'
import { type TreeItem, walkTree } from '../../inspect/tree.js'
import { describeCommand } from '../flags/help.js'
import { type SourceFlags, sourceOptions } from '../flags/source.js'
import { wholeNumber } from '../flags/values.js'
import type { Listing } from '../output/layout.js'
import type { Output } from '../output/output.js'
import type { Tone } from '../output/screen.js'
import type { Define } from '../runtime/context.js'
import { readSource, SOURCE_OR_DB } from '../runtime/sources.js'

export const define: Define = (command, context) => {
  describeCommand(
    command,
    'draw the Merkle search tree',
    ['mst --depth 2', 'mst broken.car --salvage'],
    "That is a CAR's own tree, or the one that other records would have.",
  )
    .argument('[source]', SOURCE_OR_DB)
    .option('--depth <n>', 'only this many levels below the root', wholeNumber)
  sourceOptions(command).action(
    async (location: string | undefined, flags: SourceFlags & { depth?: number }) => {
      const { out } = context
      const listing = out.isForPerson
        ? drawing(out)
        : out.listing<TreeItem>({ columns: ['type', 'depth', 'layer', 'key', 'cid'] })
      const page: TreeItem[] = []
      const take = (item: TreeItem): boolean => {
        page.push(item)
        return page.length < PAGE.entries || listing.add(page.splice(0))
      }
      await readSource(context, location, flags, (source) => walkTree(source, take, flags.depth))
      listing.add(page)
      listing.end()
    },
  )
}

const TONES: Partial<Record<TreeItem['type'], Tone>> = { lost: 'bad', node: 'name' }

function labelOf({ type, layer, key }: TreeItem): string {
  const isLost = type === 'lost'
  if (key !== null) return ` ${inert(key)}${isLost ? ' (lost)' : ''}`
  return `${isLost ? '○ lost node' : '●'} layer ${layer ?? '?'}`
}

function drawing(out: Output): Listing<TreeItem> {
  const { screen, screenful } = out
  const short = (cid: string): string => (screen.width >= 140 ? cid : `…${cid.slice(-8)}`)
  const line = (item: TreeItem): string => {
    const { type, depth, cid } = item
    const branch = screen.paint('faint', depth === 0 ? '' : `${'│ '.repeat(depth - 1)}├─`)
    const name = labelOf(item)
    const tone = TONES[type]
    return `${branch}${screen.paint(tone, name)} ${screen.paint('faint', depth === 0 ? cid : short(cid))}\n`
  }
  let count = 0
  return {
    add(items) {
      out.write(
        items
          .slice(0, Math.max(0, screenful - count))
          .map(line)
          .join(''),
      )
      count += items.length
      return count <= screenful
    },
    end() {
      if (count > screenful) {
        out.note(
          `Stopped after ${screenful} lines. Add --depth N for the top of the tree, or --format table for all.`,
        )
      }
    },
  }
}
