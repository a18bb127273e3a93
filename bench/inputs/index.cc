// A text indexer, as C++ is written: most of its time is in inlined library code.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <regex>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

namespace search
{
using Counts = std::unordered_map<std::string, int>;

__attribute__((noinline)) std::string write_text(std::mt19937 &random)
{
    std::string text;
    while (text.size() < 200000) {
        std::generate_n(std::back_inserter(text), 2 + random() % 4,
                        [&] { return 'a' + random() % 12; });
        text += ' ';
    }
    return text;
}

__attribute__((noinline)) Counts count_words(const std::string &text)
{
    Counts counts;
    std::istringstream words(text);
    for (std::string word; words >> word;)
        counts[word]++;
    return counts;
}

__attribute__((noinline)) std::vector<std::string> rank(const Counts &counts)
{
    std::vector<std::pair<std::string, int>> entries(counts.begin(), counts.end());
    std::stable_sort(entries.begin(), entries.end(),
                     [](const auto &a, const auto &b) { return a.second > b.second; });
    std::vector<std::string> words;
    words.reserve(entries.size());
    for (auto &entry : entries)
        words.push_back(std::move(entry.first));
    return words;
}

__attribute__((noinline)) long query(const std::vector<std::string> &words)
{
    static const std::regex pattern("[a-f]+(g|h).*");
    return std::count_if(words.begin(), words.end(),
                         [](const std::string &word) { return std::regex_match(word, pattern); });
}
} // namespace search

int main(int argc, char **argv) // NOLINT(bugprone-exception-escape)
{
    std::mt19937 random(1);
    long found = 0;
    for (long rounds = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 1; rounds > 0; rounds--)
        found += search::query(search::rank(search::count_words(search::write_text(random))));
    std::printf("%ld\n", found);
}
