// Work for the compiler: standard headers, templates and optimisation. LARGE makes it longer.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

template <typename Key> std::vector<Key> most_common(const std::vector<Key> &items)
{
    std::map<Key, int> counts;
    for (const Key &item : items)
        counts[item]++;
    std::vector<Key> keys;
    keys.reserve(counts.size());
    for (const auto &entry : counts)
        keys.push_back(entry.first);
#ifdef LARGE
    std::stable_sort(keys.begin(), keys.end(),
                     [&](const Key &a, const Key &b) { return counts[a] > counts[b]; });
#endif
    return keys;
}

template std::vector<std::string> most_common(const std::vector<std::string> &);
#ifdef LARGE
template std::vector<double> most_common(const std::vector<double> &);
template std::vector<std::vector<int>> most_common(const std::vector<std::vector<int>> &);
#endif
